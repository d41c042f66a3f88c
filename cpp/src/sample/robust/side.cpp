#include "sample/robust/side.hpp"

#include "base/checks.hpp"
#include "linalg/lapack.hpp"

namespace rmtfast::robust {

using linalg::Triangle;

void Factor::compute(Index order, const std::function<void(Matrix&)>& fill) {
  lower_.resize(order, order);
  inverted_ = false;
  for (double jitter = 0;; jitter = std::max(1e-14, 100 * jitter)) {
    fill(lower_);
    diagonal_ = lower_.diagonal() *= 1 + jitter;
    require(diagonal_.allFinite() && jitter < 1,
            "X, z and the loss must give a finite Hessian, but it overflows: rescale them");
    if (linalg::cholesky(lower_)) return;
  }
}

bool Factor::compute_single(Index order, const std::function<void(MatrixOf<float>&)>& fill,
                            double limit) {
  single_.resize(order, order);
  fill(single_);
  diagonal_ = single_.diagonal().cast<double>();
  if (!linalg::cholesky<float>(single_)) return false;
  linalg::invert_lower<float>(single_);
  lower_.resize(order, order);
  for (Index j = 0; j < order; ++j)
    lower_.col(j).tail(order - j) = single_.col(j).tail(order - j).cast<double>();
  measure_condition();
  return condition_ <= limit;
}

void Factor::solve(View<double> B) const {
  if (!inverted_) return linalg::cholesky_solve(lower_, B);
  linalg::trmm(Triangle::lower, lower_, B);
  linalg::trmm(Triangle::upper, lower_.transpose(), B);
}

void Factor::invert() {
  if (inverted_) return;
  linalg::invert_lower(lower_);
  measure_condition();
}

void Factor::measure_condition() {
  inverted_ = true;
  const Index order = lower_.rows();
  condition_ = 0;
  for (Index j = 0; j < order; ++j)
    condition_ += diagonal_[j] * lower_.col(j).tail(order - j).squaredNorm();
}

}  // namespace rmtfast::robust
