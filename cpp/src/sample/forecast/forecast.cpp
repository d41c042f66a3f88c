#include "rmtfast/forecast.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "sample/forecast/error_rate.hpp"
#include "sample/forecast/matching.hpp"
#include "sample/forecast/size_needed.hpp"

namespace rmtfast {
namespace {

using namespace sample;

// The theory's own error enters the intervals as this share of the change that it forecasts.
// Toward fewer samples, where errors are amplified, the rows' unevenness adds to the share.
constexpr double kMseDoubt = 0.1, kErrorRateDoubt = 0.15;
// Above this relative standard error, a forecast is a guess.
constexpr double kWidestError = 0.5;
constexpr double kMostBootstrapNumbers = 0x1p23;

// A size that the pilot has a z for, and what the passes gather about it.
struct MatchedSize {
  ForecastPoint& point;
  double s, pilot_z;
  LossSums sums;
};

// Wilson's interval, with the binomial variance replaced.
Estimate rate_interval(double rate, double variance, double n, double quantile) {
  const double prior = quantile * quantile / n, centre = (rate + prior / 2) / (1 + prior);
  const double half = quantile * std::sqrt(variance + prior / (4 * n)) / (1 + prior);
  return {rate, std::clamp(centre - half, 0.0, rate), std::clamp(centre + half, rate, 1.0)};
}

// Warns of the sizes at which the rows are too uneven for the theory. The floor, which nobody
// asked for, is withdrawn instead.
void judge_unevenness(const std::vector<MatchedSize>& matched, Forecast& result) {
  const std::string reason = "the rows' leverages are very uneven";
  std::string sizes;
  for (const MatchedSize& at : matched) {
    if (at.point.reach == Reach::beyond || at.sums.unevenness() <= kMostUnevenness) continue;
    if (&at.point == &result.floor) {
      at.point = {at.point.size, at.point.z, {}, {}, Reach::beyond, reason};
    } else {
      sizes += join(sizes.empty() ? "" : ", ", at.point.size);
    }
  }
  if (sizes.empty()) return;
  result.report.warnings.push_back(join(reason, ", so the forecast at size ", sizes,
                                        " may be off by more than its interval. Scale the rows to "
                                        "one norm, raise z, or use a larger pilot"));
}

}  // namespace

struct LearningCurve::State {
  State(const Ridge& ridge, ForecastOptions given)
      : options(given),
        pilot(ridge),
        signs(options.classification ? std::optional(Signs(pilot, options.seed)) : std::nullopt),
        scan(pilot),
        quantile(-normal_quantile((1 - options.level) / 2)) {}

  void answer(MatchedSize* matched, Index count) const;
  void conclude(MatchedSize& size, const WildBootstrap* bootstrap) const;

  ForecastOptions options;
  Pilot pilot;
  std::optional<Signs> signs;
  PilotScan scan;
  double quantile;
};

void LearningCurve::State::answer(MatchedSize* matched, Index count) const {
  Vector z(count);
  std::vector<WildBootstrap> bootstraps;
  for (Index k = 0; k < count; ++k) {
    z[k] = matched[k].pilot_z;
    if (signs) bootstraps.emplace_back(pilot, *signs, z[k]);
  }
  pilot.sweep("Forecasting", z, [&](const PilotPanel& panel) {
    matched[panel.z_index].sums.add(panel);
    if (signs) bootstraps[panel.z_index].gather(panel);
  });
  if (signs) {
    pilot.sweep("Counting errors", z, [&](const PilotPanel& panel) {
      const MatchedSize& at = matched[panel.z_index];
      const double divisor = at.sums.means().divisor(at.s);
      if (divisor > 0) bootstraps[panel.z_index].count(panel, std::abs(at.s) / divisor);
    });
  }
  for (Index k = 0; k < count; ++k) conclude(matched[k], signs ? &bootstraps[k] : nullptr);
}

void LearningCurve::State::conclude(MatchedSize& at, const WildBootstrap* bootstrap) const {
  ForecastPoint& point = at.point;
  const double inflation = pilot.traces(at.pilot_z).inflation;
  const double variance = inflation * at.sums.relative_variance(at.s);
  const LossMeans means = at.sums.means();
  if (at.s != 0 && !(std::isfinite(means.mse(at.s)) && variance <= kWidestError * kWidestError)) {
    point.reach = Reach::beyond;
    point.reason =
        "too few rows decide the pilot's error at this size and z: the pilot is too small, has "
        "outliers, or is nearly interpolated";
    return;
  }
  const double mse = means.mse(at.s) * pilot.unit() * pilot.unit();
  const double uneven = at.s < 0 ? at.sums.unevenness() : 0;
  const double doubt = (kMseDoubt + uneven) * std::log(means.divisor(at.s));
  const double factor = std::exp(quantile * std::sqrt(variance + doubt * doubt));
  point.mse = {mse, mse / factor, mse * factor};
  if (!bootstrap) return;
  const ErrorRate rate = bootstrap->error_rate(at.s > 0);
  const double rate_doubt = (kErrorRateDoubt + uneven) * (rate.value - rate.of_pilot);
  point.error_rate = rate_interval(rate.value, inflation * rate.variance + rate_doubt * rate_doubt,
                                   pilot.rows(), quantile);
}

LearningCurve::LearningCurve(const Ridge& pilot, ForecastOptions options) {
  if (options.z) require_positive("z", *options.z);
  require(options.level > 0 && options.level < 1, "level must lie between 0 and 1, but is ",
          options.level);
  state_ = std::make_shared<State>(pilot, options);
}

Forecast LearningCurve::at(VectorRef sizes) const {
  const State& state = *state_;
  const Pilot& pilot = state.pilot;
  const Index m = sizes.size();
  Forecast result{std::vector<ForecastPoint>(m), {}, {}};
  std::vector<MatchedSize> matched;
  for (Index k = 0; k <= m; ++k) {
    ForecastPoint& point = k < m ? result.points[k] : result.floor;
    point.size = k < m ? sizes[k] : std::numeric_limits<double>::infinity();
    require(point.size >= 2, "sizes must be at least 2, but sizes[", k, "] is ", point.size);
    const double s = 1 - pilot.rows() / point.size;
    Match match = state.options.z ? state.scan.given(s, *state.options.z) : state.scan.best(s);
    point.z = state.options.z.value_or(match.z);
    point.reach = match.reach, point.reason = std::move(match.reason);
    if (match.reach == Reach::beyond) continue;
    const double shrinkage = (1 - s) / std::max(1e-12, 1 + s * pilot.traces(match.pilot_z).delta);
    matched.push_back({point, s, match.pilot_z, LossSums(shrinkage)});
  }

  const Index count = matched.size(), d = pilot.set().Y.cols();
  const double per_size = pilot.directions() * (state.signs ? 1.0 * d * state.signs->draws : 1);
  const Index batch = std::max<Index>(1, static_cast<Index>(kMostBootstrapNumbers / per_size));
  for (Index first = 0; first < count; first += batch) {
    state.answer(&matched[first], std::min(batch, count - first));
  }

  judge_unevenness(matched, result);
  for (const ForecastPoint& point : result.points) {
    if (point.reach != Reach::beyond) continue;
    result.report.warnings.push_back(join("no forecast at size ", point.size, ": ", point.reason));
  }
  return result;
}

SizeNeeded LearningCurve::size_for(Metric metric, double target) const {
  const bool rate = metric == Metric::error_rate;
  require(!rate || state_->signs, "error_rate is a target only for classification");
  require_positive(rate ? "error_rate" : "mse", target);
  require(!rate || target < 1, "error_rate must be a fraction below 1, but is ", target);
  return size_needed(*this, state_->pilot.rows(), metric, target);
}

}  // namespace rmtfast
