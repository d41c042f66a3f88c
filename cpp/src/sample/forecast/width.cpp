// The best z at each width, and the errors there: equation (W6).
#include "rmtfast/width.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "base/random.hpp"
#include "data/centred_rows.hpp"
#include "linalg/blas.hpp"
#include "rmtfast/features.hpp"
#include "sample/forecast/error_counts.hpp"
#include "sample/forecast/width_law.hpp"
#include "search/grid.hpp"

namespace rmtfast::sample {
namespace {

constexpr double kWidthScanPerDecade = 5;
constexpr double kSpectrumMargin = 1e4;  // How far the grid goes past each end of the spectrum.
constexpr Index kWidthStencil = 6;
constexpr double kLeastSlack = 1e-6;  // A smaller 1 − h that came from a subtraction is rounding.
constexpr double kLeastSpare = 1e-3;  // The least (width − d₁)/width that the search tries.
// A minimum seeks out errors, which grow as the pilot nears interpolation. So, toward wider layers,
// the search goes below the pilot's own best z only while PilotTraces::inflation is below the first
// of these, or the share of the MSE that is taken away is below the second.
constexpr double kMostInflation = 3, kHarmlessRemoved = 0.1;
// Nor is more than this share of the pilot's MSE ever taken away.
constexpr double kMostRemoved = 0.9;
// The search also ends once the MSE has risen by this share, or one row has this share of Σρ, as
// when a unit is active for it alone.
constexpr double kRise = 0.01, kMostRowShare = 0.2;
// A fit whose d₁ exceeds this share of the pilot's width is held back by that width.
constexpr double kCrowded = 2.0 / 3;

// Means over the rows at one z.
struct WidthMeans {
  double loss = 0, row_factor = 0;  // Of e_i² and ρ_i/λ.
  double largest_factor = 0;        // One row's part in row_factor.
  bool resolved = true;

  void add(const PilotPanel& panel, double n) {
    loss += panel.residuals.eigen().squaredNorm() / n;
    for (Index i = 0; i < panel.residuals.rows(); ++i) {
      const double part = WidthLaw::row_factor(panel, i) / n;
      row_factor += part;
      largest_factor = std::max(largest_factor, part);
      if (panel.diagonal[i] > 0 && panel.slack[i] < kLeastSlack) resolved = false;
    }
  }
  double change(const WidthLaw& law, double width) const {
    return law.noise_share(width) * law.noise_trace() * row_factor;
  }
};

struct WidthMatch {
  double pilot_z;
  bool is_bound;
};

// The pilot's means over all the z that matter, from one pass. It refers to the pilot.
class WidthScan {
 public:
  WidthScan(const Pilot& pilot, double pilot_width) : pilot_(pilot), pilot_width_(pilot_width) {
    const Vector z =
        search::log_grid(pilot.spectrum().lower / kSpectrumMargin,
                         pilot.spectrum().upper * kSpectrumMargin, kWidthScanPerDecade);
    means_.resize(z.size());
    pilot.sweep("Scanning z", z,
                [&](const PilotPanel& panel) { means_[panel.z_index].add(panel, pilot.rows()); });
    log_z_ = z.array().log();
    for (Index k = 0; k + kWidthStencil < z.size(); ++k)
      if (!means_[k].resolved) resolved_ = k + 1;
  }

  WidthMatch best(double width) const {
    const double low = lowest(width), high = log_z_[log_z_.size() - 1];
    const auto mse = [&](double log_z) {
      const WidthMeans mean = means_at(log_z);
      return mean.loss + mean.change(law_at(log_z), width);
    };
    const auto at = [&](double log_z) {
      log_z = std::clamp(log_z, low, high);
      return search::Point{log_z, mse(log_z)};
    };
    const double step = log_z_[1] - log_z_[0];
    search::Point least = at(high);
    for (double log_z = high - step; log_z > low - step; log_z -= step)
      if (const search::Point trial = at(log_z); trial.value < least.value) least = trial;
    least = search::minimise(mse, at(least.x - step), least, at(least.x + step), 1e-5);

    // The pilot's z can go no lower. That binds if the other layer's z is not yet near 0.
    const double matched = law_at(least.x).matching_z(width);
    const bool at_end = std::isinf(width) ? least.x < low + step / 2
                                          : matched <= 1.05 * law_at(low).matching_z(width);
    const WidthLaw last = law_at(low);
    const double rank = (pilot_.eigenvalues().array() > 0).count();
    const bool reaches_zero = rank < pilot_width_ && last.dof() >= 0.99 * rank;
    const bool crowded = law_at(least.x).dof() > kCrowded * pilot_width_;
    return {std::exp(least.x), width > pilot_width_ && (crowded || (at_end && !reaches_zero))};
  }

 private:
  WidthLaw law_at(double log_z) const { return {pilot_, pilot_width_, std::exp(log_z)}; }

  // The grid's last point that is not above this one.
  Index place_of(double log_z) const {
    return static_cast<Index>((log_z - log_z_[0]) / (log_z_[1] - log_z_[0]));
  }

  // Interpolated in the logarithms.
  WidthMeans means_at(double log_z) const {
    const Index first = std::clamp(place_of(log_z) - 2, resolved_, log_z_.size() - kWidthStencil);
    const Vector weights = search::lagrange_weights(log_z_.segment(first, kWidthStencil), log_z);
    double loss = 0, row_factor = 0;
    for (Index k = 0; k < kWidthStencil; ++k) {
      loss += weights[k] * std::log(means_[first + k].loss + 1e-300);
      row_factor += weights[k] * std::log(means_[first + k].row_factor + 1e-300);
    }
    return {std::exp(loss), std::exp(row_factor)};
  }

  double lowest_for_wider(double width) const {
    const auto removed = [&](double log_z) {
      const WidthMeans mean = means_at(log_z);
      return -mean.change(law_at(log_z), width) / mean.loss;
    };
    const auto mse = [&](double log_z) { return means_at(log_z).loss * (1 - removed(log_z)); };
    const auto sound = [&](double log_z) {
      const WidthMeans& near = means_[std::max(resolved_, place_of(log_z))];
      const bool steady = pilot_.traces(std::exp(log_z)).inflation <= kMostInflation &&
                          near.largest_factor <= kMostRowShare * near.row_factor;
      return removed(log_z) <= (steady ? kMostRemoved : kHarmlessRemoved);
    };
    const auto own_best = std::min_element(means_.begin() + resolved_, means_.end(),
                                           [](auto a, auto b) { return a.loss < b.loss; });
    const double low = log_z_[resolved_], high = log_z_[log_z_.size() - 1];
    const double step = (log_z_[1] - log_z_[0]) / 4;
    double log_z = log_z_[own_best - means_.begin()];
    while (log_z < high && !(removed(log_z) <= kMostRemoved)) log_z = std::min(log_z + step, high);
    double least = mse(log_z);
    while (log_z > low && sound(log_z - step) && mse(log_z) <= (1 + kRise) * least) {
      log_z = std::max(log_z - step, low);
      least = std::min(least, mse(log_z));
    }
    return log_z;
  }

  // The least ln z that can answer for this width.
  double lowest(double width) const {
    const Index last = log_z_.size() - 1;
    if (width > pilot_width_) return lowest_for_wider(width);
    const auto room = [&](double log_z) { return 1 - law_at(log_z).dof() / width - kLeastSpare; };
    const double low = log_z_[resolved_], high = log_z_[last];
    if (width == pilot_width_ || room(low) >= 0) return low;
    if (room(high) <= 0) return high;
    return search::find_root(room, {low, room(low)}, {high, room(high)}, 1e-6);
  }

  const Pilot& pilot_;
  double pilot_width_;
  Vector log_z_;
  std::vector<WidthMeans> means_;
  Index resolved_ = 0;  // Below this place, rounding spoils some row's 1 − h.
};

// Gaussian noise of covariance ρ_i·N for each row of a panel, with d columns for each draw.
// All widths share the draws, so that their curve is smooth.
class WidthNoise {
 public:
  WidthNoise(const Pilot& pilot, std::uint64_t seed)
      : draws_(noise_draws(pilot.rows(), pilot.set().Y.cols())),
        normals_(Random(seed).normal(pilot.rows(), draws_ * pilot.set().Y.cols())) {}

  Matrix operator()(const PilotPanel& panel, const Matrix& factor) const {
    const Index rows = panel.residuals.rows(), d = panel.residuals.cols();
    Matrix noise = Matrix::Zero(rows, draws_ * d);
    for (Index draw = 0; draw < draws_ && factor.cols() > 0; ++draw) {
      linalg::gemm(1, MatrixRef(normals_).block(panel.first, draw * d, rows, factor.cols()),
                   factor.transpose(), 0, View<double>(noise).middleCols(draw * d, d));
    }
    Vector spreads(rows);
    for (Index i = 0; i < rows; ++i) spreads[i] = std::sqrt(WidthLaw::row_factor(panel, i));
    return spreads.asDiagonal() * noise;
  }

 private:
  Index draws_;
  Matrix normals_;
};

void require_widths(VectorRef widths) {
  for (Index k = 0; k < widths.size(); ++k)
    require(widths[k] >= 1, "widths must be at least 1, but widths[", k, "] is ", widths[k]);
}

WidthForecast forecast_from(const Pilot& pilot, double pilot_width, VectorRef asked,
                            const WidthOptions& options) {
  const IndexVector labels = options.classification ? labels_of(pilot.set().Y) : IndexVector();
  const WidthScan scan(pilot, pilot_width);
  const Index count = asked.size() + 1;
  Vector widths(count), z(count);
  widths << asked, kInfinity;

  std::vector<WidthPoint> points;
  std::vector<WidthLaw> laws;
  std::vector<Matrix> factors;
  for (Index k = 0; k < count; ++k) {
    const WidthMatch match = scan.best(widths[k]);
    const WidthLaw& law = laws.emplace_back(pilot, pilot_width, z[k] = match.pilot_z);
    points.push_back({widths[k], law.matching_z(widths[k])});
    points.back().is_bound = match.is_bound;
    if (options.classification) factors.push_back(law.noise_factor());
  }

  std::optional<WidthNoise> noise;
  if (options.classification) noise.emplace(pilot, options.seed);
  std::vector<WidthMeans> means(count);
  std::vector<ErrorCounts> counts(count, ErrorCounts(pilot, labels));
  pilot.sweep("Forecasting", z, [&](const PilotPanel& panel) {
    const Index k = panel.z_index;
    means[k].add(panel, pilot.rows());
    if (!noise) return;
    counts[k].add(panel, (*noise)(panel, factors[k]), std::abs(laws[k].noise_share(widths[k])));
  });
  for (Index k = 0; k < count; ++k) {
    const double mse = means[k].loss + means[k].change(laws[k], widths[k]);
    points[k].mse = mse * pilot.unit() * pilot.unit();
    if (noise) points[k].error_rate = counts[k].error_rate(widths[k] > pilot_width).value;
  }
  return {{points.begin(), points.end() - 1}, points.back(), {}};
}

}  // namespace
}  // namespace rmtfast::sample

namespace rmtfast {

WidthForecast forecast_width(const Data& X, MatrixRef Y, VectorRef widths, WidthOptions options) {
  sample::require_widths(widths);
  const Ridge ridge(X, Y, {options.fit_intercept});
  WidthForecast result = sample::forecast_from(sample::Pilot(ridge), X.cols(), widths, options);
  result.report.warnings = ridge.warnings();
  return result;
}

WidthForecast forecast_width(const RandomLayerOptions& layer, const Data& inputs, MatrixRef Y,
                             VectorRef widths, WidthOptions options) {
  sample::require_widths(widths);
  sample::TrainingSet set =
      sample::checked_training_set({inputs, Y.eigen(), {}, options.fit_intercept}, "Y").first;
  const double n = set.rows();
  // The kernel, and LAPACK's workspace of twice its size.
  require_memory(24 * n * n,
                 join("the eigenvectors of a ", set.rows(), " x ", set.rows(), " kernel"));
  const sample::Pilot pilot(layer_kernel(layer, inputs), std::move(set));
  WidthForecast result = sample::forecast_from(pilot, kInfinity, widths, options);
  // Only a linear layer keeps the rows' sum at 0.
  if (layer.activation == Activation::identity && layer.bias_scale == 0)
    result.report.warnings = sample::centring_warnings(pilot.set());
  return result;
}

}  // namespace rmtfast
