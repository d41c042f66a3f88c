"""SciPy's BLAS and LAPACK entry points as capsules. Cython checks their signatures at import."""

cimport scipy.linalg.cython_blas as blas
cimport scipy.linalg.cython_lapack as lapack
from cpython.pycapsule cimport PyCapsule_New


cdef object capsule(void* routine):
    return PyCapsule_New(routine, NULL, NULL)


routines = {
    "sgemm": capsule(<void*>blas.sgemm),
    "dgemm": capsule(<void*>blas.dgemm),
    "zgemm": capsule(<void*>blas.zgemm),
    "ssyrk": capsule(<void*>blas.ssyrk),
    "dsyrk": capsule(<void*>blas.dsyrk),
    "zsyrk": capsule(<void*>blas.zsyrk),
    "ssyr2k": capsule(<void*>blas.ssyr2k),
    "dsyr2k": capsule(<void*>blas.dsyr2k),
    "ssymm": capsule(<void*>blas.ssymm),
    "dsymm": capsule(<void*>blas.dsymm),
    "zsymm": capsule(<void*>blas.zsymm),
    "strmm": capsule(<void*>blas.strmm),
    "dtrmm": capsule(<void*>blas.dtrmm),
    "ztrmm": capsule(<void*>blas.ztrmm),
    "strsm": capsule(<void*>blas.strsm),
    "dtrsm": capsule(<void*>blas.dtrsm),
    "ztrsm": capsule(<void*>blas.ztrsm),
    "sgemv": capsule(<void*>blas.sgemv),
    "dgemv": capsule(<void*>blas.dgemv),
    "zgemv": capsule(<void*>blas.zgemv),
    "ssymv": capsule(<void*>blas.ssymv),
    "dsymv": capsule(<void*>blas.dsymv),
    "strmv": capsule(<void*>blas.strmv),
    "dtrmv": capsule(<void*>blas.dtrmv),
    "strsv": capsule(<void*>blas.strsv),
    "dtrsv": capsule(<void*>blas.dtrsv),
    "spotrf": capsule(<void*>lapack.spotrf),
    "dpotrf": capsule(<void*>lapack.dpotrf),
    "strtri": capsule(<void*>lapack.strtri),
    "dtrtri": capsule(<void*>lapack.dtrtri),
    "dgetrf": capsule(<void*>lapack.dgetrf),
    "zgetrf": capsule(<void*>lapack.zgetrf),
    "dgetrs": capsule(<void*>lapack.dgetrs),
    "zgetrs": capsule(<void*>lapack.zgetrs),
    "dgetri": capsule(<void*>lapack.dgetri),
    "zgetri": capsule(<void*>lapack.zgetri),
    "zsytrf": capsule(<void*>lapack.zsytrf),
    "slarft": capsule(<void*>lapack.slarft),
    "dlarft": capsule(<void*>lapack.dlarft),
    "dsyevd": capsule(<void*>lapack.dsyevd),
    "dsterf": capsule(<void*>lapack.dsterf),
    "dstedc": capsule(<void*>lapack.dstedc),
    "dgeqrf": capsule(<void*>lapack.dgeqrf),
    "dorgqr": capsule(<void*>lapack.dorgqr),
    "dgesdd": capsule(<void*>lapack.dgesdd),
    "dpstrf": capsule(<void*>lapack.dpstrf),
    "dtpqrt": capsule(<void*>lapack.dtpqrt),
    "dgeev": capsule(<void*>lapack.dgeev),
}
