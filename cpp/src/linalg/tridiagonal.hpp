// A = W T Wᵀ with T tridiagonal, after which anything of (A + zI)⁻¹ costs O(p) for each z.
#pragma once

#include "rmtfast/types.hpp"

namespace rmtfast::linalg {

// A symmetric positive semidefinite tridiagonal matrix.
struct Tridiagonal {
  Vector diagonal, off_diagonal;
  Index order() const { return diagonal.size(); }
};

// Reduces lower(A), which is destroyed, and fills the orthogonal W. Both are column-major.
template <class T>
Tridiagonal reduce_to_tridiagonal(View<T> A, View<T> W);

struct Interval {
  double lower = 0, upper = 0;
};
// Encloses T's eigenvalues, to 1% at each end. One that rounding cannot tell from 0 counts as 0.
Interval eigenvalue_range(const Tridiagonal& T);

// T + zI = L D Lᵀ for several z, with L unit lower bidiagonal.
class ShiftedFactors {
 public:
  ShiftedFactors(const Tridiagonal& T, const Vector& z);
  Index count() const { return multipliers_.rows(); }

  // (T + zI)⁻¹B for B of d columns: those of the k-th z start at column k·d.
  Matrix solve(MatrixRef B) const;
  // tr (T + zI)⁻¹ for each z.
  Vector traces() const;
  // forms(i, k) = u_iᵀ(T + z_k I)⁻¹u_i for the rows u_i of U, by a recurrence in Real.
  template <class T, class Real = T>
  void forms(View<const T> U, View<double> forms) const;
  // V = U L⁻ᵀD^{-1/2} at the k-th z, so that VVᵀ = U(T + zI)⁻¹Uᵀ. Both are column-major.
  template <class T>
  void whiten(Index k, View<const T> U, View<double> V) const;
  // L⁻ᵀD^{-1/2}B at the k-th z. For a white B, its columns have the covariance (T + zI)⁻¹.
  Matrix colour(Index k, Matrix B) const;

 private:
  // A row for each z. Column j holds L(j, j − 1), which is 0 for j = 0, and 1/D(j).
  Matrix multipliers_, inverse_pivots_;
};

}  // namespace rmtfast::linalg
