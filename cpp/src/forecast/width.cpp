// The best z at each width, and the errors there: equation (W6).
#include "rmtfast/width.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "fit/centred_rows.hpp"
#include "forecast/error_counts.hpp"
#include "forecast/width_noise.hpp"
#include "linalg/workspace.hpp"
#include "rmtfast/features.hpp"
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
// A fit is held back by the pilot's width p where d₁/p exceeds the first of these. With rows to
// spare that sets in sooner: where d₁(1 − d₁/n)/p exceeds the second.
constexpr double kCrowded = 2.0 / 3, kCrowdedWithSpareRows = 0.4;
// A forecast from features is a bound where their unlikeness, times the share of the wider layer's
// units that the narrower lacks, exceeds this. A rule that also read the pilot's errors would pass
// just the unlucky pilots.
constexpr double kMostUnlikeness = 0.2;
// Unlike units move a layer's best z. It is sought down and up by these factors, to this ln z.
constexpr double kUnlikeDown = 32, kUnlikeUp = 4, kUnlikeTolerance = 0.03;
constexpr Index kWidthsPerPass = 32;  // Each holds its noise.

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
  double mse_factor = 1;  // From unlike units.
};

// The pilot's means over all the z that matter, from one pass. It refers to the pilot.
class WidthScan {
 public:
  WidthScan(const Pilot& pilot, double pilot_width) : pilot_(pilot), pilot_width_(pilot_width) {
    const Vector z =
        search::log_grid(pilot.spectrum().lower / kSpectrumMargin,
                         pilot.spectrum().upper * kSpectrumMargin, kWidthScanPerDecade);
    means_.resize(z.size());
    if (std::isfinite(pilot_width)) own_units_.emplace(pilot);
    pilot.sweep("Trying regularisers", z, [&](const PilotPanel& panel) {
      means_[panel.z_index].add(panel, pilot.rows());
      if (own_units_ && panel.z_index == 0) own_units_->add(panel);
    });
    log_z_ = z.array().log();
    for (Index k = 0; k + kWidthStencil < z.size(); ++k)
      if (!means_[k].resolved) resolved_ = k + 1;
    if (own_units_) unlikeness_ = own_units_->unlikeness(z[own_best()]);
  }

  // Of features only.
  ProbeBatch own_units() const { return own_units_->as_probes(); }

  WidthMatch best(double width) const {
    const double low = lowest(width), high = log_z_[log_z_.size() - 1];
    const auto mse = [&](double log_z) { return mse_at(log_z, width); };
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
    const bool held_back = is_crowded(least.x) || (at_end && !reaches_zero);
    return {std::exp(least.x), width > pilot_width_ && (held_back || too_unlike(width))};
  }

  // At a width below the pilot's. The search is in the layer's own z, since the pilot's hardly
  // moves once d₁ nears the width.
  WidthMatch best(double width, const UnlikeUnits& units) const {
    const auto to_layer = [&](double log_z) { return std::log(law_at(log_z).matching_z(width)); };
    const double low = lowest(width), high = log_z_[log_z_.size() - 1];
    const double least = to_layer(low), most = to_layer(high);
    const WidthMatch alike = best(width);
    if (!(least < most)) return alike;
    const auto to_pilot = [&](double x) {
      if (x <= least || x >= most) return x <= least ? low : high;
      return search::find_root([&](double log_z) { return to_layer(log_z) - x; }, {low, least - x},
                               {high, most - x}, 1e-9);
    };
    const auto mse = [&](double x) {
      return mse_at(to_pilot(x), width) * units.mse_factor(width, std::exp(x));
    };
    const auto at = [&](double x) {
      x = std::clamp(x, least, most);
      return search::Point{x, mse(x)};
    };
    search::Point found = at(to_layer(std::log(alike.pilot_z)));
    const search::Point left = at(found.x - std::log(kUnlikeDown));
    const search::Point right = at(found.x + std::log(kUnlikeUp));
    for (const search::Point& end : {left, right})
      if (end.value < found.value) found = end;
    found = search::minimise(mse, left, found, right, kUnlikeTolerance);
    // Where unlike units lower the MSE, the bands show only part of that.
    const double log_z = to_pilot(found.x), factor = units.mse_factor(width, std::exp(found.x));
    return {std::exp(log_z), factor < 1 && too_unlike(width), factor};
  }

  // f. What unlike units add to the MSE is counted as noise.
  double noise_share(const WidthMatch& match, double width) const {
    const double log_z = std::log(match.pilot_z);
    const WidthLaw law = law_at(log_z);
    const double noise = law.noise_trace() * means_at(log_z).row_factor;
    if (match.mse_factor == 1 || noise == 0) return law.noise_share(width);
    const double added = (match.mse_factor - 1) * mse_at(log_z, width);
    return std::max(0.0, law.noise_share(width) + added / noise);
  }

 private:
  double mse_at(double log_z, double width) const {
    const WidthMeans mean = means_at(log_z);
    return mean.loss + mean.change(law_at(log_z), width);
  }

  bool is_crowded(double log_z) const {
    const double dof = law_at(log_z).dof();
    return dof > kCrowded * pilot_width_ ||
           dof * (1 - dof / pilot_.rows()) > kCrowdedWithSpareRows * pilot_width_;
  }

  bool too_unlike(double width) const {
    const double shared = std::min(width, pilot_width_) / std::max(width, pilot_width_);
    return unlikeness_ * (1 - shared) > kMostUnlikeness;
  }

  WidthLaw law_at(double log_z) const { return {pilot_, pilot_width_, std::exp(log_z)}; }

  // The place of the pilot's own least loss.
  Index own_best() const {
    const auto lower = [](const WidthMeans& a, const WidthMeans& b) { return a.loss < b.loss; };
    return std::min_element(means_.begin() + resolved_, means_.end(), lower) - means_.begin();
  }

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
    const double low = log_z_[resolved_], high = log_z_[log_z_.size() - 1];
    const double step = (log_z_[1] - log_z_[0]) / 4;
    double log_z = log_z_[own_best()];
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
  std::optional<PilotUnits> own_units_;
  double unlikeness_ = 0;
  Index resolved_ = 0;  // Below this place, rounding spoils some row's 1 − h.
};

void require_widths(VectorRef widths) {
  for (Index k = 0; k < widths.size(); ++k)
    require(widths[k] >= 1, "widths must be at least 1, but widths[", k, "] is ", widths[k]);
}

// The errors at each width, from the pilot's fit. It refers to the pilot.
class WidthForecaster {
 public:
  // `units` are a kernel's, unless they are taken to be alike. Features bring their own.
  WidthForecaster(const Pilot& pilot, double pilot_width, std::optional<UnlikeUnits> units,
                  const WidthOptions& options)
      : pilot_(pilot),
        pilot_width_(pilot_width),
        units_(std::move(units)),
        classes_(options.classification ? std::optional<PilotClasses>(pilot) : std::nullopt),
        normals_(options.classification ? WidthNoise::shared_normals(pilot, options.seed)
                                        : Matrix()),
        scan_(pilot, pilot_width) {
    if (std::isfinite(pilot_width)) units_.emplace(pilot, scan_.own_units(), options.seed);
  }

  WidthForecast operator()(VectorRef asked) const {
    Vector widths(asked.size() + 1);
    widths << asked, kInfinity;
    std::vector<WidthPoint> points;
    for (Index first = 0; first < widths.size(); first += kWidthsPerPass)
      append(widths.segment(first, std::min(kWidthsPerPass, widths.size() - first)), points);
    return {{points.begin(), points.end() - 1}, points.back(), {}};
  }

 private:
  void append(const Vector& widths, std::vector<WidthPoint>& points) const {
    const Index count = widths.size();
    const bool classifies = classes_.has_value();
    Vector z(count), shares(count);
    std::vector<WidthMatch> matches;
    std::vector<WidthLaw> laws;
    std::vector<WidthNoise> noises;
    for (Index k = 0; k < count; ++k) {
      const bool unlike = units_ && widths[k] < pilot_width_;
      const WidthMatch& match =
          matches.emplace_back(unlike ? scan_.best(widths[k], *units_) : scan_.best(widths[k]));
      const WidthLaw& law = laws.emplace_back(pilot_, pilot_width_, z[k] = match.pilot_z);
      shares[k] = scan_.noise_share(match, widths[k]);
      if (classifies) {
        const bool by_probes = unlike && std::isinf(pilot_width_);
        noises.push_back(by_probes ? WidthNoise(pilot_, law, *units_, widths[k])
                                   : WidthNoise(law, normals_));
      }
    }

    std::vector<WidthMeans> means(count);
    std::vector<ErrorCounts> counts;
    for (Index k = 0; classifies && k < count; ++k) counts.emplace_back(pilot_, *classes_);
    pilot_.sweep("Forecasting", z, [&](const PilotPanel& panel) {
      const Index k = panel.z_index;
      means[k].add(panel, pilot_.rows());
      if (classifies) counts[k].add(panel, noises[k](panel), std::abs(shares[k]));
    });
    for (Index k = 0; k < count; ++k) {
      WidthPoint point{widths[k], laws[k].matching_z(widths[k])};
      const double mse = means[k].loss + means[k].change(laws[k], widths[k]);
      point.mse = mse * matches[k].mse_factor * pilot_.unit() * pilot_.unit();
      if (classifies) point.error_rate = counts[k].error_rate(widths[k] > pilot_width_).value;
      point.is_bound = matches[k].is_bound;
      points.push_back(point);
    }
  }

  const Pilot& pilot_;
  double pilot_width_;
  std::optional<UnlikeUnits> units_;
  std::optional<PilotClasses> classes_;
  Matrix normals_;
  WidthScan scan_;
};

}  // namespace
}  // namespace rmtfast::sample

namespace rmtfast {

WidthForecast forecast_width(const Data& X, MatrixRef Y, VectorRef widths, WidthOptions options) {
  sample::require_widths(widths);
  const Ridge ridge(X, Y, {options.fit_intercept});
  const sample::Pilot pilot(ridge);
  WidthForecast result = sample::WidthForecaster(pilot, X.cols(), {}, options)(widths);
  result.report.warnings = ridge.warnings();
  return result;
}

WidthForecast forecast_width(const RandomLayerOptions& layer, const Data& inputs, MatrixRef Y,
                             VectorRef widths, WidthOptions options) {
  sample::require_widths(widths);
  sample::TrainingSet set =
      sample::checked_training_set({inputs, Y.eigen(), {}, options.fit_intercept}, "Y").first;
  const double n = set.rows();
  linalg::require_symmetric_eigenvectors(set.rows());
  // The kernel, and LAPACK's workspace of twice its size.
  require_memory(24 * n * n,
                 join("the eigenvectors of a ", set.rows(), " x ", set.rows(), " kernel"));
  const sample::Pilot pilot(layer_kernel(layer, inputs), std::move(set));
  // A linear layer's units are Gaussian, as the theory of alike units takes them to be.
  std::optional<sample::UnlikeUnits> units;
  if (layer.activation != Activation::identity)
    units.emplace(pilot, sample::ProbeSource(pilot, layer, inputs, options.seed), options.seed);
  WidthForecast result =
      sample::WidthForecaster(pilot, kInfinity, std::move(units), options)(widths);
  // Only a linear layer keeps the rows' sum at 0.
  if (layer.activation == Activation::identity && layer.bias_scale == 0)
    result.report.warnings = sample::centring_warnings(pilot.set());
  return result;
}

}  // namespace rmtfast
