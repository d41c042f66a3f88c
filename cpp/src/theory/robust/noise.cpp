#include "theory/robust/noise.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"

namespace rmtfast {

void validate(const Noise& noise) {
  require_positive("the noise's scale", noise.scale);
  require(noise.df >= 0.5, "df must be at least 0.5, but is ", noise.df);
  require(noise.outlier_fraction >= 0 && noise.outlier_fraction < 1,
          "fraction must lie in [0, 1), but is ", noise.outlier_fraction);
  require(noise.outlier_scale >= 0 && std::isfinite(noise.outlier_scale),
          "outlier_scale must be finite and not negative, but is ", noise.outlier_scale);
  require(std::isfinite(noise.outlier_mean), "outlier_mean must be finite, but is ",
          noise.outlier_mean);
}

void validate(const LinearTargets& targets, Index dimension) {
  require(targets.coef.size() == dimension, "coef must have one value for each of the ", dimension,
          " dimensions, but has ", targets.coef.size());
  require_finite("coef", targets.coef);
  require(std::isfinite(targets.intercept), "intercept must be finite, but is ", targets.intercept);
  validate(targets.noise);
}

namespace theory {
namespace {

// t = N·e^(−x/2), where x = ln(χ²/df) has a density proportional to exp(df/2·(x + 1 − eˣ)). The
// trapezoidal rule in x converges geometrically. Below `knee` little mass is left, and the steps
// lengthen exponentially.
std::vector<WeightedNormal> student_components(double df, double growth) {
  constexpr double negligible = -39;  // The logarithm of a share.
  const double step = std::min(0.3, 0.5 * std::sqrt(2 / df)), length = 3 * step;
  const double knee = -(30 / df + 8 / std::sqrt(df)), lowest = -1100 / std::max(growth, 2.0);
  std::vector<WeightedNormal> laws;
  double total = 0;
  for (double tau = std::log1p(80 / df + 14 / std::sqrt(df));; tau -= step) {
    const double stretch = std::exp((knee - tau) / length), x = tau - length * stretch;
    const double log_density = df / 2 * (x - std::expm1(x));
    if (x < 0 && (log_density - growth / 2 * x < negligible || x < lowest)) break;
    if (x > 0 && log_density < negligible) continue;
    laws.push_back({std::exp(log_density) * (1 + stretch), 0, std::exp(-x / 2)});
    total += laws.back().weight;
  }
  for (WeightedNormal& law : laws) law.weight /= total;
  return laws;
}

}  // namespace

std::vector<WeightedNormal> normal_components(const Noise& noise, double growth) {
  std::vector<WeightedNormal> laws{{1, 0, 1}};
  if (noise.df < 1e15) laws = student_components(noise.df, growth);
  for (WeightedNormal& law : laws) {
    law.weight *= 1 - noise.outlier_fraction;
    law.std *= noise.scale;
  }
  if (noise.outlier_fraction > 0)
    laws.push_back({noise.outlier_fraction, noise.outlier_mean, noise.outlier_scale});
  return laws;
}

}  // namespace theory
}  // namespace rmtfast
