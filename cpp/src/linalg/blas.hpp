// Matrix products through BLAS, for float, double and Complex (transposed, never conjugated).
// Operands are views in either storage order, so write A.transpose() for Aᵀ and swap the sides of
// a triangular product by transposing all of it. Outputs need one unit stride. One-column products
// use BLAS 2. Prefer these to Eigen's products, which are slower and slow to compile.
#pragma once

#include "rmtfast/types.hpp"

namespace rmtfast::linalg {

enum class Triangle { lower, upper };

template <class T>
struct Identity {
  using type = T;
};
// Parameters that take no part in deduction, so that Eigen objects convert: gemm<T>(1, A, B, 0, C).
template <class T>
using Value = typename Identity<T>::type;
template <class T>
using In = Value<View<const T>>;
template <class T>
using Out = Value<View<T>>;

// C = alpha·AB + beta·C
template <class T = double>
void gemm(Value<T> alpha, In<T> A, In<T> B, Value<T> beta, Out<T> C);

// AB
template <class T = double>
MatrixOf<T> product(In<T> A, In<T> B);

// lower(C) = alpha·AAᵀ + beta·C
template <class T = double>
void syrk(Value<T> alpha, In<T> A, Value<T> beta, Out<T> C);

// lower(C) = alpha·(ABᵀ + BAᵀ) + beta·C, with A, B and C column-major. Real only.
template <class T = double>
void syr2k(Value<T> alpha, In<T> A, In<T> B, Value<T> beta, Out<T> C);

// C = alpha·SB + beta·C, for a symmetric S given by its lower triangle.
template <class T = double>
void symm(Value<T> alpha, In<T> S, In<T> B, Value<T> beta, Out<T> C);

// B = AB, for the given triangle of the view A. For Lᵀ pass (Triangle::upper, L.transpose()).
template <class T = double>
void trmm(Triangle triangle, In<T> A, Out<T> B);

// B = A⁻¹B, likewise.
template <class T = double>
void trsm(Triangle triangle, In<T> A, Out<T> B);

// Copies the lower triangle onto the upper.
template <class T = double>
void mirror_lower(Out<T> A);

// to = from, cache-blocked where the storage orders differ.
template <class From, class To>
void copy(View<const From> from, View<To> to) {
  if (to.rowStride() != 1 && to.colStride() == 1) return copy(from.transpose(), to.transpose());
  const Index rows = to.rows(), cols = to.cols();
  if (from.rowStride() == 1 && to.rowStride() == 1) {
    for (Index j = 0; rows > 0 && j < cols; ++j) {
      const From* in = &from(0, j);
      To* out = &to(0, j);
      for (Index i = 0; i < rows; ++i) out[i] = static_cast<To>(in[i]);
    }
    return;
  }
  constexpr Index tile = 32;
  for (Index j0 = 0; j0 < cols; j0 += tile)
    for (Index i0 = 0; i0 < rows; i0 += tile)
      for (Index j = j0; j < std::min(cols, j0 + tile); ++j)
        for (Index i = i0; i < std::min(rows, i0 + tile); ++i)
          to(i, j) = static_cast<To>(from(i, j));
}

}  // namespace rmtfast::linalg
