// Factorisations through LAPACK. Matrices that are overwritten must be column-major.
// Use these for small matrices too: Eigen's decompositions cost many seconds to compile.
#pragma once

#include "linalg/blas.hpp"

namespace rmtfast::linalg {

// lower(A) = L, with A = LLᵀ read from its lower triangle. False if A is not positive definite.
template <class T = double>
[[nodiscard]] bool cholesky(Out<T> A);

// B = (LLᵀ)⁻¹B
template <class T = double>
void cholesky_solve(In<T> L, Out<T> B);

// lower(L) = L⁻¹, for a Cholesky factor L.
template <class T = double>
void invert_lower(Out<T> L);

// lower(L) = LᵀL, for a lower triangular L.
void lower_gram(View<double> L);

// B = A⁻¹B by pivoted LU; double or Complex. False if A is singular or the result is not finite.
template <class T = double>
[[nodiscard]] bool solve(MatrixOf<Value<T>> A, Out<T> B);

// A = A⁻¹, likewise.
template <class T = double>
[[nodiscard]] bool invert(Out<T> A);

// Σ|arg λ| over the eigenvalues of the complex symmetric matrix in lower(A), whose imaginary part
// must be semidefinite. For a real A it is π times the number of negative ones. A is destroyed.
double symmetric_phase(View<Complex> A);

// The ascending eigenvalues of the symmetric matrix in lower(A). With `vectors`, A becomes the
// eigenvectors; without, it is destroyed.
Vector symmetric_eigen(View<double> A, bool vectors);

// The ascending eigenvalues of a symmetric tridiagonal matrix.
Vector tridiagonal_eigenvalues(Vector diagonal, Vector off_diagonal);

// The eigenvalues of a general square matrix.
VectorOf<Complex> eigenvalues(Matrix A);

// F, of as many columns as A has rank, with FFᵀ = A for a positive semidefinite lower(A).
// Pivots below p·ε·max diag(A) count as zero.
Matrix semidefinite_factor(Matrix A);

// A = Q of the thin factorisation A = QR with diag(R) ≥ 0; rows ≥ columns.
void orthonormalise(View<double> A);

// upper(R) = the triangular factor of [R; rows]. `rows` is destroyed.
void append_rows_to_qr(View<double> R, View<double> rows);

struct Svd {
  Matrix U, Vt;
  Vector values;  // Descending.
};
// The thin singular value decomposition.
Svd svd(Matrix A);

}  // namespace rmtfast::linalg
