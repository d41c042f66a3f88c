// The correlation of two units' features, from the Hermite coefficients of each.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "layer/gaussian_response.hpp"

namespace rmtfast {

// Mehler's expansion: Cov(σ(u_i), σ(u_j)) = Σ_{m≥1} a_im a_jm rᵐ. By Cauchy–Schwarz the terms after
// the mth add at most |r|ᵐ⁺¹ t_im t_jm, where t_im² = Var σ(u_i) − Σ_{l≤m} a_il² is known.
class HermiteSeries {
 public:
  static constexpr double kTolerance = 1e-13;

  HermiteSeries(Index terms, Index units) : coefficients_(terms, units), tails_(terms, units) {}

  void expand(Index i, const GaussianResponse& response, Unit unit, double deviation) {
    if (tails_.rows() == 0 || deviation == 0) return;
    response.hermite(unit, tails_.rows(), &coefficients_(0, i));
    double left = 1;
    for (Index m = 0; m < tails_.rows(); ++m) {
      const double a = coefficients_(m, i) /= deviation;
      left -= a * a;
      tails_(m, i) = std::sqrt(std::max(left, 0.0) + kTolerance / 4);  // `left` has round-off.
    }
  }

  // The correlation of the two features, unless the series is too slow at this r.
  std::optional<double> correlation(Index i, Index j, double r) const {
    double sum = 0, power = r;
    for (Index m = 0; m < tails_.rows(); ++m) {
      sum += coefficients_(m, i) * coefficients_(m, j) * power;
      power *= r;
      if (std::abs(power) * tails_(m, i) * tails_(m, j) <= kTolerance) return sum;
    }
    return std::nullopt;
  }

 private:
  Matrix coefficients_, tails_;  // In units of the feature's standard deviation.
};

}  // namespace rmtfast
