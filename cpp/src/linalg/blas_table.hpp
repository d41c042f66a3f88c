// The one table of function pointers through which the core reaches BLAS and LAPACK.
// A C++ build fills it at link time, the Python extension from SciPy at import.
#pragma once

#include "rmtfast/types.hpp"

namespace rmtfast::linalg {

// The Fortran argument lists, for scalar type T. Fortran expects the length L of each character
// argument at the end; routines written in C ignore it.
namespace fortran {
using C = const char*;
using I = int*;
using L = std::size_t;
template <class T>
using gemm = void(C, C, I, I, I, T*, T*, I, T*, I, T*, T*, I, L, L);
template <class T>
using syrk = void(C, C, I, I, T*, T*, I, T*, T*, I, L, L);
template <class T>
using syr2k = void(C, C, I, I, T*, T*, I, T*, I, T*, T*, I, L, L);
template <class T>
using symm = void(C, C, I, I, T*, T*, I, T*, I, T*, T*, I, L, L);
template <class T>
using trmm = void(C, C, C, C, I, I, T*, T*, I, T*, I, L, L, L, L);
template <class T>
using trsm = void(C, C, C, C, I, I, T*, T*, I, T*, I, L, L, L, L);
template <class T>
using gemv = void(C, I, I, T*, T*, I, T*, I, T*, T*, I, L);
template <class T>
using symv = void(C, I, T*, T*, I, T*, I, T*, T*, I, L);
template <class T>
using trmv = void(C, C, C, I, T*, I, T*, I, L, L, L);
template <class T>
using trsv = void(C, C, C, I, T*, I, T*, I, L, L, L);
template <class T>
using potrf = void(C, I, T*, I, I, L);
template <class T>
using trtri = void(C, C, I, T*, I, I, L, L);
template <class T>
using getrf = void(I, I, T*, I, I, I);
template <class T>
using getrs = void(C, I, I, T*, I, I, T*, I, I, L);
template <class T>
using getri = void(I, T*, I, I, T*, I, I);
template <class T>
using sytrf = void(C, I, T*, I, I, T*, I, I, L);
template <class T>
using larft = void(C, C, I, I, T*, I, T*, T*, I, L, L);
template <class T>
using syevd = void(C, C, I, T*, I, T*, T*, I, I, I, I, L, L);
template <class T>
using sterf = void(I, T*, T*, I);
template <class T>
using stedc = void(C, I, T*, T*, T*, I, T*, I, I, I, I, L);
template <class T>
using geqrf = void(I, I, T*, I, T*, T*, I, I);
template <class T>
using orgqr = void(I, I, I, T*, I, T*, T*, I, I);
template <class T>
using gesdd = void(C, I, I, T*, I, T*, T*, I, T*, I, T*, I, I, I, L);
template <class T>
using pstrf = void(C, I, T*, I, I, I, T*, T*, I, L);
template <class T>
using tpqrt = void(I, I, I, I, T*, I, T*, I, T*, I, T*, I);
template <class T>
using geev = void(C, C, I, T*, I, T*, T*, T*, I, T*, I, T*, I, I, L, L);
}  // namespace fortran

// To add a routine, list it here and in cpp/bindings/_blas.pyx.
// clang-format off
#define RMTFAST_REQUIRED_ROUTINES(X) \
  X(sgemm, gemm, float) X(dgemm, gemm, double) X(zgemm, gemm, Complex) \
  X(ssyrk, syrk, float) X(dsyrk, syrk, double) X(zsyrk, syrk, Complex) \
  X(ssyr2k, syr2k, float) X(dsyr2k, syr2k, double) \
  X(ssymm, symm, float) X(dsymm, symm, double) X(zsymm, symm, Complex) \
  X(strmm, trmm, float) X(dtrmm, trmm, double) X(ztrmm, trmm, Complex) \
  X(strsm, trsm, float) X(dtrsm, trsm, double) X(ztrsm, trsm, Complex) \
  X(sgemv, gemv, float) X(dgemv, gemv, double) X(zgemv, gemv, Complex) \
  X(ssymv, symv, float) X(dsymv, symv, double) \
  X(strmv, trmv, float) X(dtrmv, trmv, double) \
  X(strsv, trsv, float) X(dtrsv, trsv, double) \
  X(spotrf, potrf, float) X(dpotrf, potrf, double) \
  X(strtri, trtri, float) X(dtrtri, trtri, double) \
  X(dgetrf, getrf, double) X(zgetrf, getrf, Complex) \
  X(dgetrs, getrs, double) X(zgetrs, getrs, Complex) \
  X(dgetri, getri, double) X(zgetri, getri, Complex) \
  X(zsytrf, sytrf, Complex) \
  X(slarft, larft, float) X(dlarft, larft, double) \
  X(dsyevd, syevd, double) \
  X(dsterf, sterf, double) X(dstedc, stedc, double) \
  X(dgeqrf, geqrf, double) \
  X(dorgqr, orgqr, double) \
  X(dgesdd, gesdd, double) \
  X(dpstrf, pstrf, double) \
  X(dgeev, geev, double)
// Null where LAPACK is older than 3.4, as Accelerate's default one is.
#define RMTFAST_OPTIONAL_ROUTINES(X) X(dtpqrt, tpqrt, double)
#define RMTFAST_ROUTINES(X) RMTFAST_REQUIRED_ROUTINES(X) RMTFAST_OPTIONAL_ROUTINES(X)
// clang-format on

struct BlasTable {
#define RMTFAST_FIELD(name, family, T) fortran::family<T>* name = nullptr;
  RMTFAST_ROUTINES(RMTFAST_FIELD)
#undef RMTFAST_FIELD
};

BlasTable& blas_table();

// A size as BLAS takes it. Large matrices go by panels, so only an absurd single size is refused.
int blas_int(Index size);

}  // namespace rmtfast::linalg
