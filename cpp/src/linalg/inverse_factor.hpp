// A⁻¹ = MᵀM, where M = L⁻¹ is the inverse of A's Cholesky factor. Products with M are faster than
// solves with L, and a leverage is the squared norm of one.
#pragma once

#include <functional>

#include "linalg/lapack.hpp"

namespace rmtfast::linalg {

// lower(A) = M. False if A is not positive definite.
[[nodiscard]] bool invert_cholesky_factor(View<double> A);
[[nodiscard]] bool invert_cholesky_factor(View<float> A);

// 1 − z/L_ii² for LLᵀ = K + zI, from K's diagonal, by whichever form cancels less.
Vector pivot_excess(const Matrix& L, const Vector& diagonal, double z);

// Holds L until its inverse is needed, and M afterwards.
class InverseFactor {
 public:
  // Factorises the lower triangle that `fill` writes. Where rounding has left it indefinite, its
  // diagonal is raised a little, which condition() then shows.
  void compute(Index order, const std::function<void(Matrix&)>& fill);
  // The same in float, inverted at once. False if that fails, or condition() exceeds `limit`.
  bool compute_single(Index order, const std::function<void(MatrixOf<float>&)>& fill, double limit);
  void solve(View<double> B) const;
  // M, after compute_single.
  const MatrixOf<float>& single() const { return single_; }
  // L until invert() is called, and M afterwards.
  const Matrix& lower() const { return lower_; }
  void invert();
  // Σⱼ Aⱼⱼ(A⁻¹)ⱼⱼ, which bounds the effect of rounding whatever the columns' units. Needs invert().
  double condition() const { return condition_; }
  bool inverted() const { return inverted_; }

 private:
  void measure_condition();

  Matrix lower_;
  MatrixOf<float> single_;
  Vector diagonal_;
  bool inverted_ = false;
  double condition_ = 1;
};

}  // namespace rmtfast::linalg
