#include "solvers/ridge/rounding.hpp"

#include <algorithm>

#include "data/squares.hpp"

namespace rmtfast::sample {

double RoundingModel::top() const { return spectrum.upper > kLeastSquare ? spectrum.upper : 1; }

double RoundingModel::root_condition(double z) const {
  return std::sqrt((spectrum.upper + cancelled + z) / (spectrum.lower + z));
}

double RoundingModel::condition(double z) const {
  return std::max((noise() + z) / (spectrum.lower + z), root_condition(z));
}

// ‖Qx_i‖²ω_i ≤ (1 − h_i)/z keeps these small for a row of high leverage at a moderate z.
double RoundingModel::rounding(double z, double slack) const {
  if (method == Method::single_gram && (z > 1e12 * spectrum.upper || z < 1e-12 * spectrum.upper)) {
    return HUGE_VAL;  // Products would leave the range of floats.
  }
  if (z < kDeficitMargin * deficit) return HUGE_VAL;
  const double damping = z / (spectrum.lower + z);
  slack = std::clamp(slack, 1e-300, 1.0);  // A pivot lost in rounding can take it far above 1.
  if (dual_side)
    return epsilon() * loss(z) * std::sqrt(weight_ratio * std::max(1.0, damping / slack));
  const double by_solve = loss(z) * std::min(1 / slack, 1 / std::sqrt(damping * slack));
  return epsilon() * (by_solve + root_condition(z) / slack);
}

Vector RoundingModel::rounding(const Vector& z, const Vector& slack) const {
  Vector estimates(z.size());
  for (Index k = 0; k < z.size(); ++k) estimates[k] = rounding(z[k], slack[k]);
  return estimates;
}

}  // namespace rmtfast::sample
