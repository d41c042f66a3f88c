#include "sample/forecast_errors.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "linalg/blas.hpp"
#include "linalg/checks.hpp"
#include "linalg/scalar_search.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

// Errors are counted at λ = l/8 for each level l. Many levels smooth the steps of the counts.
constexpr Index kOnce = 8, kLevels = 2 * kOnce + 1, kFirstFitted = 2;

// Level l's weight in the least-squares quadratic at λ = −1, by orthogonal polynomials.
double extrapolation_weight(Index l) {
  constexpr double m = kLevels - kFirstFitted, centre = kFirstFitted + (m - 1) / 2;
  constexpr double square = (m * m - 1) / 12, fourth = square * (m * m - 4) / 15;
  const double x = l - centre, at = -kOnce - centre;
  return (1 + x * at / square + (x * x - square) * (at * at - square) / fourth) / m;
}

double normal_cdf(double x) { return 0.5 * std::erfc(-x / std::sqrt(2.0)); }

// Two Gaussian classes have the error rate Φ(−μ/√(σ² + λv)), so 1/Φ⁻¹(rate)² is linear in λ. The
// quadratic is fitted on that scale, with ½ standing for `chance`.
double extrapolate(const Vector& rates, double chance, double least_rate) {
  double spread = 0;
  for (Index l = kFirstFitted; l < kLevels; ++l) {
    const double quantile = normal_quantile(std::max(rates[l], least_rate) / (2 * chance));
    spread += extrapolation_weight(l) / (quantile * quantile);
  }
  return spread > 0 ? 2 * chance * normal_cdf(-1 / std::sqrt(spread)) : 0;
}

}  // namespace

double normal_quantile(double probability) {
  const auto excess = [&](double x) { return std::log(normal_cdf(x) / probability); };
  return find_root(excess, {-30, excess(-30)}, {9, excess(9)}, 1e-13);
}

Signs::Signs(const Pilot& pilot, std::uint64_t seed) : labels(pilot.rows()), bits(pilot.rows()) {
  const Matrix& Y = pilot.problem().Y;
  const Index n = Y.rows(), d = Y.cols();
  require(d > 1, "Y must have a column for each of at least 2 classes, but has 1");
  std::mt19937_64 engine(seed);
  for (Index i = 0; i < n; ++i) {
    require(Y.row(i).maxCoeff(&labels[i]) == 1 && (Y.row(i).array() != 0).count() == 1,
            "Y must be one-hot for classification, but row ", i, " is not");
    bits[i] = engine();
  }
  // Enough draws that theirs is a small part of the noise, within a bound on the work.
  draws = std::clamp<Index>(std::min((Index{1} << 16) / n, 1024 / d), 1, 64);
}

WildBootstrap::WildBootstrap(const Pilot& pilot, const Signs& signs, double z)
    : pilot_(pilot),
      signs_(signs),
      kernel_(pilot.kernel(z)),
      projected_(Matrix::Zero(pilot.directions(), pilot.problem().Y.cols() * signs.draws)),
      errors_(Vector::Zero(kLevels)),
      products_(Matrix::Zero(kLevels, kLevels)) {}

Matrix WildBootstrap::signed_residuals(const PilotPanel& panel) const {
  const Index rows = panel.residuals.rows(), d = panel.residuals.cols();
  Matrix values(rows, d * signs_.draws);
  Vector g(rows);
  for (Index draw = 0; draw < signs_.draws; ++draw) {
    for (Index i = 0; i < rows; ++i) g[i] = 1 - 2.0 * (signs_.bits[panel.first + i] >> draw & 1);
    for (Index c = 0; c < d; ++c)
      for (Index i = 0; i < rows; ++i) values(i, draw * d + c) = g[i] * panel.residuals(i, c);
  }
  return values;
}

void WildBootstrap::gather(const PilotPanel& panel) {
  projected_ += kernel_.asDiagonal() * product(panel.U.transpose(), signed_residuals(panel));
}

void WildBootstrap::count(const PilotPanel& panel, double variance_share) {
  const Index rows = panel.residuals.rows(), d = panel.residuals.cols();
  const Index* labels = signs_.labels.data() + panel.first;
  Matrix noise = signed_residuals(panel);
  shift_and_scale<double>(noise, nullptr, panel.diagonal);
  gemm(1, panel.U, projected_, -1, noise);

  // Along score + t·noise the true class leads on one interval of t. Each draw serves for ±t.
  Matrix rates = Matrix::Zero(kLevels, rows);
  const double share = 0.5 / signs_.draws, far = std::numeric_limits<double>::infinity();
  double t[kLevels];
  for (Index l = 0; l < kLevels; ++l) t[l] = std::sqrt(variance_share * l / kOnce);
  for (Index draw = 0; draw < signs_.draws; ++draw) {
    for (Index i = 0; i < rows; ++i) {
      const Index label = labels[i];
      const double own = 1 / pilot_.unit() - panel.residuals(i, label);
      double low = -far, high = far;
      for (Index c = 0; c < d; ++c) {
        const double lead = own + panel.residuals(i, c);
        const double slope = (noise(i, draw * d + label) - noise(i, draw * d + c)) / panel.slack[i];
        if (slope != 0) {
          const double crossing = -lead / slope;
          low = std::max(low, slope > 0 ? crossing : -far);
          high = std::min(high, slope < 0 ? crossing : far);
        } else if (c != label && (lead < 0 || (lead == 0 && c < label))) {
          low = far;
        }
      }
      for (Index l = 0; l < kLevels; ++l) {
        rates(l, i) +=
            share * (2 - ((low < t[l]) & (t[l] < high)) - ((low < -t[l]) & (-t[l] < high)));
      }
    }
  }
  errors_ += rates.rowwise().sum();
  gemm(1, rates, rates.transpose(), 1, products_);
}

ErrorRate WildBootstrap::error_rate(bool more_samples) const {
  const double n = pilot_.rows();
  const Vector rates = errors_ / n;
  Vector gradient = Vector::Unit(kLevels, kOnce);
  double value = rates[kOnce];
  if (more_samples) {
    // The scale is singular at chance, which is therefore kept well above every rate.
    const double chance = std::max(1 - 1.0 / pilot_.problem().Y.cols(), 1.25 * rates.maxCoeff());
    const double least_rate = 0.1 / n, step = 1e-3 * least_rate;
    value = extrapolate(rates, chance, least_rate);
    for (Index l = 0; l < kLevels; ++l) {
      Vector moved = rates;
      moved[l] += step;
      gradient[l] = (extrapolate(moved, chance, least_rate) - value) / step;
    }
    value = std::min(value, rates.maxCoeff());
  }
  const double mean = gradient.dot(rates);
  const double square = gradient.dot(product(products_, gradient).col(0)) / n;
  return {std::min(value, 1.0), std::max(0.0, square - mean * mean) / (n - 1), rates[0]};
}

}  // namespace rmtfast::sample
