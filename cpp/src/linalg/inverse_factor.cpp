#include "linalg/inverse_factor.hpp"

#include "base/checks.hpp"
#include "linalg/triangular.hpp"

namespace rmtfast::linalg {

// The double version, which has a kernel for small orders, is in triangular.cpp.
bool invert_cholesky_factor(View<float> A) {
  if (!cholesky<float>(A)) return false;
  invert_lower<float>(A);
  return true;
}

// L_ii² − z = K_ii − Σ_{j<i} L_ij²
Vector pivot_excess(const Matrix& L, const Vector& diagonal, double z) {
  const Vector pivots = L.diagonal().cwiseAbs2();
  Vector rest = diagonal;
  for (Index j = 0, n = L.rows(); j < n; ++j) {
    rest.tail(n - j - 1) -= L.col(j).tail(n - j - 1).cwiseAbs2();
  }
  return (diagonal.array() < z).select(rest.array(), pivots.array() - z) / pivots.array();
}

void InverseFactor::compute(Index order, const std::function<void(Matrix&)>& fill) {
  lower_.resize(order, order);
  inverted_ = false;
  for (double jitter = 0;; jitter = std::max(1e-14, 100 * jitter)) {
    fill(lower_);
    lower_.diagonal() *= 1 + jitter;
    diagonal_ = lower_.diagonal();
    require(diagonal_.allFinite() && jitter < 1,
            "X, z and the loss must give a finite Hessian, but it overflows: rescale them");
    if (cholesky(lower_)) return;
  }
}

bool InverseFactor::compute_single(Index order, const std::function<void(MatrixOf<float>&)>& fill,
                                   double limit) {
  single_.resize(order, order);
  fill(single_);
  diagonal_ = single_.diagonal().cast<double>();
  if (!invert_cholesky_factor(View<float>(single_))) return false;
  lower_.resize(order, order);
  for (Index j = 0; j < order; ++j)
    lower_.col(j).tail(order - j) = single_.col(j).tail(order - j).cast<double>();
  measure_condition();
  return condition_ <= limit;
}

void InverseFactor::solve(View<double> B) const {
  if (!inverted_) return cholesky_solve(lower_, B);
  apply_triangle(lower_, B);
  apply_transposed_triangle(lower_, B);
}

void InverseFactor::invert() {
  if (inverted_) return;
  invert_lower(lower_);
  measure_condition();
}

void InverseFactor::measure_condition() {
  inverted_ = true;
  const Index order = lower_.rows();
  condition_ = 0;
  for (Index j = 0; j < order; ++j)
    condition_ += diagonal_[j] * lower_.col(j).tail(order - j).squaredNorm();
}

}  // namespace rmtfast::linalg
