#include "linalg/blas.hpp"

#include <limits>

#include "base/checks.hpp"
#include "linalg/routine.hpp"

namespace rmtfast::linalg {
namespace {

// OpenBLAS's threaded SYRK overruns its buffer, and ends the process, from an order of 15,000 to
// 22,000, by processor.
constexpr Index kLargestSyrk = 4096;

// A read-only operand as BLAS sees it: column-major storage, perhaps of the transpose.
// A view with no unit stride is packed.
template <class T>
struct Operand {
  explicit Operand(View<const T> A) : stored(A) {
    if (column_major(A)) return;
    if (column_major(A.transpose())) {
      stored = A.transpose();
      transposed = true;
      return;
    }
    packed.resize(A.rows(), A.cols());
    copy<T, T>(A, packed);
    stored = packed;
  }
  const T* data() const { return stored.data(); }
  Index ld() const { return leading(stored); }
  char op(bool flip = false) const { return transposed != flip ? 'T' : 'N'; }
  char uplo(Triangle triangle) const {
    return (triangle == Triangle::lower) != transposed ? 'L' : 'U';
  }

  View<const T> stored;
  bool transposed = false;
  MatrixOf<T> packed;
};

void conform(bool shapes_agree) {
  if (!shapes_agree) throw std::logic_error("rmtfast: operands of a BLAS call do not conform");
}

// The column-major one of C and Cᵀ.
template <class T>
View<T> output_storage(View<T> C) {
  const View<T> stored = column_major(C) ? C : C.transpose();
  conform(column_major(stored));
  return stored;
}

template <class T, class Level3, class Level2>
void triangular(Level3 level3, Level2 level2, Triangle triangle, View<const T> A, View<T> B) {
  conform(A.rows() == A.cols() && A.cols() == B.rows());
  if (B.size() == 0) return;
  const Operand<T> a(A);
  if constexpr (!std::is_same_v<T, Complex>) {
    if (B.cols() == 1 && B.rowStride() > 0) {
      return call(level2, a.uplo(triangle), a.op(), 'N', A.rows(), a.data(), a.ld(), B.data(),
                  B.rowStride());
    }
  }
  const bool right = !column_major(B);
  const View<T> b = output_storage(B);
  call(level3, right ? 'R' : 'L', a.uplo(triangle), a.op(right), 'N', b.rows(), b.cols(), T(1),
       a.data(), a.ld(), b.data(), leading(b));
}

}  // namespace

int blas_int(Index size) {
  require(size <= std::numeric_limits<int>::max(), "a matrix dimension of ", size,
          " exceeds the 2^31 - 1 that BLAS can take");
  return static_cast<int>(size);
}

template <class T>
void gemm(Value<T> alpha, In<T> A, In<T> B, Value<T> beta, Out<T> C) {
  conform(A.rows() == C.rows() && A.cols() == B.rows() && B.cols() == C.cols());
  if (C.size() == 0) return;
  if (C.cols() > 1 && (C.rows() == 1 || !column_major(C))) {
    conform(C.rows() == 1 || column_major(C.transpose()));
    return gemm<T>(alpha, B.transpose(), A.transpose(), beta, C.transpose());
  }
  const BlasTable& t = blas_table();
  const Operand<T> a(A);
  if (C.cols() == 1 && A.cols() > 0 && B.rowStride() > 0) {
    return call(pick<T>(t.sgemv, t.dgemv, t.zgemv), a.op(), a.stored.rows(), a.stored.cols(), alpha,
                a.data(), a.ld(), B.data(), B.rowStride(), beta, C.data(),
                C.rows() > 1 ? C.rowStride() : 1);
  }
  if (!column_major(C)) {  // A strided column, which BLAS can take as a row.
    const Operand<T> b(B);
    return call(pick<T>(t.sgemm, t.dgemm, t.zgemm), b.op(true), a.op(true), 1, C.rows(), A.cols(),
                alpha, b.data(), b.ld(), a.data(), a.ld(), beta, C.data(), C.rowStride());
  }
  const Operand<T> b(B);
  call(pick<T>(t.sgemm, t.dgemm, t.zgemm), a.op(), b.op(), C.rows(), C.cols(), A.cols(), alpha,
       a.data(), a.ld(), b.data(), b.ld(), beta, C.data(), leading(C));
}

template <class T>
MatrixOf<T> product(In<T> A, In<T> B) {
  MatrixOf<T> C(A.rows(), B.cols());
  gemm<T>(1, A, B, 0, C);
  return C;
}

template <class T>
void syrk(Value<T> alpha, In<T> A, Value<T> beta, Out<T> C) {
  conform(A.rows() == C.rows() && C.rows() == C.cols());
  if (C.size() == 0) return;
  if (C.rows() > kLargestSyrk) {
    const Index head = C.rows() / 64 * 32, tail = C.rows() - head;
    const View<const T> upper = A.middleRows(0, head), lower = A.middleRows(head, tail);
    syrk<T>(alpha, upper, beta, C.block(0, 0, head, head));
    gemm<T>(alpha, lower, upper.transpose(), beta, C.block(head, 0, tail, head));
    return syrk<T>(alpha, lower, beta, C.block(head, head, tail, tail));
  }
  const BlasTable& t = blas_table();
  const Operand<T> a(A);
  call(pick<T>(t.ssyrk, t.dsyrk, t.zsyrk), column_major(C) ? 'L' : 'U', a.op(), C.rows(), A.cols(),
       alpha, a.data(), a.ld(), beta, C.data(), leading(output_storage(C)));
}

template <class T>
void syr2k(Value<T> alpha, In<T> A, In<T> B, Value<T> beta, Out<T> C) {
  conform(A.rows() == C.rows() && B.rows() == C.cols() && A.cols() == B.cols());
  conform(column_major(A) && column_major(B) && column_major(C));
  if (C.size() == 0) return;
  const BlasTable& t = blas_table();
  call(pick<T>(t.ssyr2k, t.dsyr2k), 'L', 'N', C.rows(), A.cols(), alpha, A.data(), leading(A),
       B.data(), leading(B), beta, C.data(), leading(C));
}

template <class T>
void symm(Value<T> alpha, In<T> S, In<T> B, Value<T> beta, Out<T> C) {
  conform(S.rows() == C.rows() && S.cols() == B.rows() && B.cols() == C.cols());
  if (C.size() == 0) return;
  const BlasTable& t = blas_table();
  const Operand<T> s(S);
  if constexpr (!std::is_same_v<T, Complex>) {
    if (C.cols() == 1 && B.rowStride() > 0 && C.rowStride() > 0) {
      return call(pick<T>(t.ssymv, t.dsymv), s.uplo(Triangle::lower), S.rows(), alpha, s.data(),
                  s.ld(), B.data(), B.rowStride(), beta, C.data(), C.rowStride());
    }
  }
  // SYMM cannot transpose B, so B must be stored as C is.
  const bool right = !column_major(C);
  const View<T> c = output_storage(C);
  View<const T> b = right ? B.transpose() : B;
  MatrixOf<T> packed;
  if (!column_major(b)) {
    packed.resize(b.rows(), b.cols());
    copy<T, T>(b, packed);
    b = packed;
  }
  call(pick<T>(t.ssymm, t.dsymm, t.zsymm), right ? 'R' : 'L', s.uplo(Triangle::lower), c.rows(),
       c.cols(), alpha, s.data(), s.ld(), b.data(), leading(b), beta, c.data(), leading(c));
}

template <class T>
void trmm(Triangle triangle, In<T> A, Out<T> B) {
  const BlasTable& t = blas_table();
  triangular(pick<T>(t.strmm, t.dtrmm, t.ztrmm), pick<T>(t.strmv, t.dtrmv), triangle, A, B);
}

template <class T>
void trsm(Triangle triangle, In<T> A, Out<T> B) {
  const BlasTable& t = blas_table();
  triangular(pick<T>(t.strsm, t.dtrsm, t.ztrsm), pick<T>(t.strsv, t.dtrsv), triangle, A, B);
}

template <class T>
void mirror_lower(Out<T> A) {
  constexpr Index tile = 32;
  for (Index first = 0; first < A.cols(); first += tile) {
    const Index width = std::min(tile, A.cols() - first), end = first + width;
    for (Index j = first; j < end; ++j)
      for (Index i = j + 1; i < end; ++i) A(j, i) = A(i, j);
    if (end == A.rows()) break;
    copy<T, T>(A.block(end, first, A.rows() - end, width).transpose(),
               A.block(first, end, width, A.rows() - end));
  }
}

#define RMTFAST_INSTANTIATE(T)                       \
  template void gemm<T>(T, In<T>, In<T>, T, Out<T>); \
  template MatrixOf<T> product<T>(In<T>, In<T>);     \
  template void syrk<T>(T, In<T>, T, Out<T>);        \
  template void symm<T>(T, In<T>, In<T>, T, Out<T>); \
  template void trmm<T>(Triangle, In<T>, Out<T>);    \
  template void trsm<T>(Triangle, In<T>, Out<T>);    \
  template void mirror_lower<T>(Out<T>);
RMTFAST_INSTANTIATE(float)
RMTFAST_INSTANTIATE(double)
RMTFAST_INSTANTIATE(Complex)
#undef RMTFAST_INSTANTIATE
template void syr2k<float>(float, In<float>, In<float>, float, Out<float>);
template void syr2k<double>(double, In<double>, In<double>, double, Out<double>);

}  // namespace rmtfast::linalg
