#include <cmath>
#include <limits>

#include "solvers/convex/newton.hpp"

namespace rmtfast::convex {

Objective::Local Objective::at(const Vector& scores) const {
  const Index n = y.size();
  Local local{Vector(n), Vector(n)};
  Vector xi, xi_slope;
  if (smoothing > 0) {
    const Vector kappa = Vector::Constant(n, smoothing);
    xi.resize(n), xi_slope.resize(n);
    loss->proximal(n, y.data(), scores.data(), kappa.data(), xi.data(), xi_slope.data());
  }
  const double* where = smoothing > 0 ? xi.data() : scores.data();
  loss->evaluate(n, y.data(), where, nullptr, local.slope.data(), local.curvature.data());
  if (smoothing > 0) local.curvature.array() *= xi_slope.array();
  local.slope.array() *= weights.array();
  local.curvature.array() *= weights.array();
  return local;
}

Vector Objective::row_losses(const Vector& scores) const {
  Vector values(y.size());
  loss->evaluate(y.size(), y.data(), scores.data(), values.data(), nullptr, nullptr);
  return values;
}

// Finds the root of the derivative. Values of the loss are never compared: one wild target would
// drown the differences between them.
double Objective::line_search(const Vector& scores, const Vector& direction, double linear,
                              double quadratic) const {
  const double initial = at(scores).slope.dot(direction) + linear;
  if (!(initial < 0)) return 0;
  double low = 0, high = std::numeric_limits<double>::infinity(), t = 1;
  for (int trial = 0; trial < 200; ++trial) {
    const Local local = at(scores + t * direction);
    const double first = local.slope.dot(direction) + linear + t * quadratic;
    const double second = local.curvature.cwiseProduct(direction).dot(direction) + quadratic;
    double next = t - first / second;
    if (first == 0 || (std::fabs(first) <= -0.01 * initial && std::fabs(next - t) <= 0.01 * t)) {
      return t;
    }
    (first < 0 ? low : high) = t;
    if (low >= (1 - 1e-14) * high) break;
    const bool slow = trial > 2 && trial % 2 == 1;
    if (slow || !(low < next && next < high)) {
      next = std::isinf(high) ? t * std::clamp(t, 4.0, 1e16)
             : low == 0       ? t * std::clamp(t, 1e-16, 0.25)
             : high > 4 * low ? std::sqrt(low) * std::sqrt(high)
                              : (low + high) / 2;
    }
    t = next;
  }
  return low;
}

bool Objective::is_uniform(const Vector& curvature) const {
  Index heaviest;
  weights.maxCoeff(&heaviest);
  const double second = curvature[heaviest] / weights[heaviest];
  return ((curvature - second * weights).array().abs() <= 1e-12 * second * weights.array()).all();
}

bool Objective::has_minimum_without(const IndexVector& rows) const {
  if (intercept && loss->is_for_counts())
    return (y.array() > 0).count() > (y(rows).array() > 0).count();
  if (!intercept || !loss->is_margin()) return true;
  return std::fabs(y.sum() - y(rows).sum()) < y.size() - rows.size();
}

double Objective::null_score() const {
  if (!intercept) return 0;
  const Vector zeros = Vector::Zero(y.size());
  const double sign = at(zeros).slope.sum() < 0 ? 1 : -1;
  return sign * line_search(zeros, Vector::Constant(y.size(), sign), 0, 0);
}

}  // namespace rmtfast::convex
