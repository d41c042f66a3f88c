#include "rmtfast/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "forecast/error_rate.hpp"
#include "forecast/intervals.hpp"
#include "forecast/matching.hpp"
#include "forecast/size_needed.hpp"

namespace rmtfast {
namespace {

using namespace sample;

// The theory's own error enters the intervals as this share of the change that it forecasts.
// Toward fewer samples, where errors are amplified, the rows' unevenness adds to the share.
constexpr double kMseDoubt = 0.1, kErrorRateDoubt = 0.15;
// Extrapolated error rates err on the high side, most with many classes of few rows each. So the
// hopeful end of their intervals allows for this further share of the gain.
constexpr double kExtrapolationAllowance = 0.15;
// Above this relative standard error, a forecast is a guess.
constexpr double kWidestError = 0.5;
constexpr double kMostBootstrapNumbers = 0x1p23;

// At the best z, the error rate beyond the pilot is counted at these multiples of its size, and
// interpolated between them. So it can be kept from rising, whichever sizes are asked for.
constexpr double kRungs[] = {2, 4, 8, 16, kInfinity};

// One size, and what the passes gather about it.
struct Trial {
  ForecastPoint point;
  double s, pilot_z;
  bool counted;  // Whether the passes count its errors.
  LossSums sums;
  std::optional<ErrorRate> rate = {};  // Its variances include the doubt about the theory.

  bool in_reach() const { return point.reach != Reach::beyond; }
  bool is_noisy() const { return counted && s != 0; }
};

// Each row's held-out errors at the pilot's own size, with which the gains are paired.
struct Baseline {
  Vector squared;
  Matrix scores;  // For classes, until they are counted.
  PilotClasses::Count count{{}, 1};
  double rate_by_panels = 0;  // As the other sizes are counted.

  void record(const PilotPanel& panel, const Signs* signs) {
    const Index rows = panel.residuals.rows();
    squared_row_norms<double>(panel.residuals, &squared[panel.first]);
    if (signs) scores.middleRows(panel.first, rows) = signs->classes.scores(panel);
  }
};

// Linear in s between the rungs around it, and constant beyond the last. They ascend from s = 0.
ErrorRate rate_between(const std::vector<const Trial*>& rungs, double s) {
  const auto above =
      std::find_if(rungs.begin(), rungs.end(), [&](const Trial* rung) { return rung->s >= s; });
  if (above == rungs.end()) return *rungs.back()->rate;
  const Trial &high = **above, &low = **(above - 1);
  const double share = (s - low.s) / (high.s - low.s);
  const auto mix = [&](double a, double b) { return a + share * (b - a); };
  const auto mix_errors = [&](double a, double b) {
    return std::pow(mix(std::sqrt(a), std::sqrt(b)), 2);
  };
  const ErrorRate &a = *low.rate, &b = *high.rate;
  return {mix(a.value, b.value), mix_errors(a.variance, b.variance),
          mix_errors(a.gain_variance, b.gain_variance), mix(a.of_pilot, b.of_pilot)};
}

// Going outward from the pilot, more samples never have a higher rate, nor fewer a lower one.
// The first trial is the pilot's own size. Those that were not counted are read off the others.
void order_rates(std::deque<Trial>& trials) {
  const Trial& own = trials.front();
  std::vector<Trial*> fewer;
  std::vector<const Trial*> rungs{&own};
  for (Trial& trial : trials) {
    if (trial.rate && trial.s < 0) fewer.push_back(&trial);
    if (trial.rate && trial.s > 0) {
      trial.rate->value = std::min(trial.rate->value, rungs.back()->rate->value);
      rungs.push_back(&trial);
    }
  }
  std::sort(fewer.begin(), fewer.end(), [](Trial* a, Trial* b) { return a->s > b->s; });
  double highest = own.rate->value;
  for (Trial* trial : fewer) trial->rate->value = highest = std::max(highest, trial->rate->value);
  for (Trial& trial : trials) {
    if (trial.counted || !trial.in_reach()) continue;
    trial.rate = trial.s == 0 ? *own.rate : rate_between(rungs, trial.s);
  }
}

bool is_uneven(const Trial& trial) {
  return trial.in_reach() && trial.sums.unevenness() > kMostUnevenness;
}

}  // namespace

struct LearningCurve::State {
  State(const Ridge& ridge, ForecastOptions given)
      : options(given),
        doubts(ridge.warnings()),
        pilot(ridge),
        signs(options.classification ? std::optional(Signs(pilot, options.seed)) : std::nullopt),
        scan(pilot),
        quantile(-normal_quantile((1 - options.level) / 2)) {}

  Trial match(double size, bool counted) const;
  // The first trial is the pilot's own size.
  void run(std::deque<Trial>& trials) const;
  void run_batch(const std::vector<Trial*>& batch, const Trial& own, Baseline& baseline) const;
  void count_errors(const std::vector<Trial*>& batch, const Vector& z, const IndexVector& places,
                    WildBootstrap& bootstrap, const Stripes& stripes, Baseline& baseline) const;
  void conclude(Trial& trial) const;
  void conclude_rate(Trial& trial, ErrorRate rate, const Baseline& baseline) const;
  ForecastPoint with_gains(const Trial& trial, const Trial& own) const;

  double inflation(const Trial& trial) const { return pilot.traces(trial.pilot_z).inflation; }
  // One-hot targets have no tail.
  double allowance(const Trial& trial) const { return signs ? 0 : trial.sums.tail_allowance(); }
  static double unevenness(const Trial& trial) { return trial.s < 0 ? trial.sums.unevenness() : 0; }
  // The theory's own error, relative to the MSE.
  static double mse_doubt(const Trial& trial) {
    return (kMseDoubt + unevenness(trial)) * std::log(trial.sums.means().divisor(trial.s));
  }

  ForecastOptions options;
  std::vector<Warning> doubts;  // About the pilot's leave-one-out.
  Pilot pilot;
  std::optional<Signs> signs;
  PilotScan scan;
  double quantile;
};

Trial LearningCurve::State::match(double size, bool counted) const {
  const double s = 1 - pilot.rows() / size;
  Match match = options.z ? scan.given(s, *options.z) : scan.best(s);
  ForecastPoint point{size, options.z.value_or(match.z), {}, {}, match.reach, match.reason};
  const double delta = match.reach == Reach::beyond ? 0 : pilot.traces(match.pilot_z).delta;
  const double shrinkage = (1 - s) / std::max(1e-12, 1 + s * delta);
  return {std::move(point), s, match.pilot_z, counted && signs, LossSums(shrinkage)};
}

void LearningCurve::State::run(std::deque<Trial>& trials) const {
  const double per_bootstrap =
      signs ? 1.0 * pilot.directions() * pilot.set().Y.cols() * signs->draws : 0;
  Baseline baseline;
  if (trials.front().in_reach()) {
    baseline.squared.resize(pilot.rows());
    if (signs) baseline.scores.resize(pilot.rows(), pilot.set().Y.cols());
  }
  std::vector<Trial*> batch;
  std::vector<std::pair<Trial*, const Trial*>> twins;  // A size that is a rung needs no sums.
  double numbers = 0;
  for (Trial& trial : trials) {
    if (!trial.in_reach()) continue;
    const auto twin = std::find_if(trials.begin(), trials.end(), [&](const Trial& other) {
      return other.counted && other.s == trial.s;
    });
    if (!trial.counted && twin != trials.end()) {
      twins.emplace_back(&trial, &*twin);
      continue;
    }
    const double needed = trial.counted ? per_bootstrap : pilot.directions();
    if (numbers > 0 && numbers + needed > kMostBootstrapNumbers) {
      run_batch(batch, trials.front(), baseline);
      batch.clear();
      numbers = 0;
    }
    batch.push_back(&trial);
    numbers += needed;
  }
  if (!batch.empty()) run_batch(batch, trials.front(), baseline);
  for (const auto& [trial, twin] : twins) {
    trial->sums = twin->sums;
    conclude(*trial);
  }
}

void LearningCurve::State::run_batch(const std::vector<Trial*>& batch, const Trial& own,
                                     Baseline& baseline) const {
  const Index count = batch.size();
  Vector z(count), noisy_z(count);
  IndexVector places(count);  // Among the noisy trials.
  Index noisy = 0;
  for (Index k = 0; k < count; ++k) {
    z[k] = batch[k]->pilot_z;
    places[k] = noisy;
    if (batch[k]->is_noisy()) noisy_z[noisy++] = z[k];
  }
  const Index columns = signs ? noisy * pilot.set().Y.cols() * signs->draws : 0;
  const Stripes stripes = pilot.stripes(columns);
  std::optional<WildBootstrap> bootstrap;
  if (signs) bootstrap.emplace(pilot, *signs, noisy_z.head(noisy), stripes.count());
  std::vector<LossSums> sums;
  for (Index k = 0; k < count * stripes.count(); ++k) sums.push_back(batch[k % count]->sums);
  const auto gather = [&](const PilotPanel& panel) {
    const Index k = panel.z_index;
    if (batch[k] == &own) baseline.record(panel, signs ? &*signs : nullptr);
    sums[panel.stripe * count + k].add(panel, baseline.squared);
    if (batch[k]->is_noisy()) bootstrap->gather(panel, places[k]);
  };
  pilot.sweep("Forecasting", z, gather, stripes);
  for (Index k = 0; k < count * stripes.count(); ++k) batch[k % count]->sums.merge(sums[k]);
  if (baseline.scores.size())
    baseline.count = signs->classes.count(std::exchange(baseline.scores, {}));
  if (signs) return count_errors(batch, z, places, *bootstrap, stripes, baseline);
  for (Trial* trial : batch) conclude(*trial);
}

void LearningCurve::State::count_errors(const std::vector<Trial*>& batch, const Vector& z,
                                        const IndexVector& places, WildBootstrap& bootstrap,
                                        const Stripes& stripes, Baseline& baseline) const {
  const Index count = batch.size();
  bootstrap.project();
  std::vector<ErrorCounts> counts(count * stripes.count(), ErrorCounts(pilot, signs->classes));
  const auto add = [&](const PilotPanel& panel) {
    const Trial& trial = *batch[panel.z_index];
    if (!trial.counted) return;
    Matrix none;
    if (!trial.is_noisy()) none.setZero(panel.residuals.rows(), panel.residuals.cols());
    const MatrixRef noise =
        trial.is_noisy() ? bootstrap.noise(panel, places[panel.z_index]) : MatrixRef(none);
    if (const double divisor = trial.sums.means().divisor(trial.s); divisor > 0) {
      counts[panel.stripe * count + panel.z_index].add(panel, noise, std::abs(trial.s) / divisor,
                                                       baseline.count.wrong);
    }
  };
  pilot.sweep("Counting errors", z, add, stripes);
  for (Index k = count; k < count * stripes.count(); ++k) counts[k % count].merge(counts[k]);
  for (Index k = 0; k < count; ++k) {
    Trial& trial = *batch[k];
    conclude(trial);
    if (!trial.counted || !trial.in_reach()) continue;
    const ErrorRate rate = counts[k].error_rate(trial.s > 0);
    if (trial.s == 0) baseline.rate_by_panels = rate.value;
    conclude_rate(trial, rate, baseline);
  }
}

void LearningCurve::State::conclude(Trial& trial) const {
  ForecastPoint& point = trial.point;
  const double s = trial.s, variance = inflation(trial) * trial.sums.relative_variance(s);
  const double mse = trial.sums.means().mse(s) * pilot.unit() * pilot.unit();
  if (s != 0 && !(std::isfinite(mse) && variance <= kWidestError * kWidestError)) {
    point.reach = Reach::beyond;
    point.reason =
        "too few rows decide the pilot's error at this size and z: the pilot is too small, has "
        "outliers, or is nearly interpolated";
    return;
  }
  point.mse =
      mse_interval(mse, variance + std::pow(mse_doubt(trial), 2), allowance(trial), quantile);
}

// A change is forecast only as far as the pilot shows a signal. The rest of it widens the interval.
void LearningCurve::State::conclude_rate(Trial& trial, ErrorRate rate,
                                         const Baseline& baseline) const {
  const double s = trial.s;
  double doubt = (kErrorRateDoubt + unevenness(trial)) * (rate.value - rate.of_pilot);
  if (const auto& [wrong, trust] = baseline.count; wrong.size()) {
    const double own = wrong.mean(), change = rate.value - baseline.rate_by_panels;
    rate.value = std::clamp(own + trust * change, 0.0, 1.0);
    doubt = std::hypot(doubt, (1 - trust) * change / 2);
    if (s == 0) rate.variance = own * (1 - own) / (pilot.rows() - 1);
  }
  // Where no row changed sides, one still might.
  const double one_row = s == 0 ? 0 : 1.0 / pilot.rows();
  rate.variance = inflation(trial) * rate.variance + doubt * doubt;
  rate.gain_variance = inflation(trial) * rate.gain_variance + doubt * doubt + one_row * one_row;
  trial.rate = rate;
}

ForecastPoint LearningCurve::State::with_gains(const Trial& trial, const Trial& own) const {
  ForecastPoint point = trial.point;
  if (!trial.in_reach()) return point;
  if (trial.rate) {
    point.error_rate =
        rate_interval(trial.rate->value, trial.rate->variance, pilot.rows(), quantile);
  }
  if (!own.in_reach()) return point;
  if (trial.s == 0) {
    point.mse_gain = {0, 0, 0};
    if (trial.rate) point.error_gain = {0, 0, 0};
    return point;
  }
  // At the best z, the sign of a gain is known.
  const auto signed_gain = [&](Estimate gain) {
    if (options.z) return gain;
    const auto clip = [&](double x) { return trial.s > 0 ? std::max(x, 0.0) : std::min(x, 0.0); };
    return Estimate{clip(gain.value), clip(gain.lower), clip(gain.upper)};
  };
  // In the pilot's unit, so that the variance does not overflow.
  const double mse = trial.sums.means().mse(trial.s), unit = pilot.unit() * pilot.unit();
  const double variance =
      inflation(trial) * trial.sums.gain_variance(trial.s) + std::pow(mse_doubt(trial) * mse, 2);
  const Estimate gain =
      gain_interval(own.sums.means().loss - mse, variance, allowance(trial), quantile);
  point.mse_gain = signed_gain({gain.value * unit, gain.lower * unit, gain.upper * unit});
  if (!trial.rate) return point;
  const double rate_gain = own.rate->value - trial.rate->value;
  const double hope = trial.s > 0 && rate_gain > 0 ? kExtrapolationAllowance : 0;
  point.error_gain =
      signed_gain(gain_interval(rate_gain, trial.rate->gain_variance, hope, quantile));
  point.error_rate.lower = std::max(0.0, point.error_rate.lower - quantile * hope * rate_gain);
  return point;
}

LearningCurve::LearningCurve(const Ridge& pilot, ForecastOptions options) {
  if (options.z) require_positive("z", *options.z);
  require(options.level > 0 && options.level < 1, "level must lie between 0 and 1, but is ",
          options.level);
  state_ = std::make_shared<State>(pilot, options);
}

Forecast LearningCurve::at(VectorRef sizes) const {
  const State& state = *state_;
  const Index m = sizes.size();
  const double n = state.pilot.rows();
  const bool ordered = state.signs && !state.options.z;

  // The pilot's own size, those that were asked for, the floor, and the rungs.
  std::deque<Trial> trials{state.match(n, true)};
  for (Index k = 0; k < m; ++k) {
    require(sizes[k] >= 2, "sizes must be at least 2, but sizes[", k, "] is ", sizes[k]);
    trials.push_back(state.match(sizes[k], !ordered || sizes[k] < n));
  }
  trials.push_back(state.match(kInfinity, !ordered));
  if (ordered)
    for (const double factor : kRungs) trials.push_back(state.match(factor * n, true));
  state.run(trials);
  if (ordered) order_rates(trials);

  const Trial &own = trials.front(), &floor = trials[m + 1];
  const std::string uneven = "the rows' leverages are very uneven";
  Forecast result;
  // Uneven rows draw a warning. The floor, which nobody asked for, is withdrawn instead.
  result.floor = is_uneven(floor)
                     ? ForecastPoint{kInfinity, floor.point.z, {}, {}, Reach::beyond, uneven}
                     : state.with_gains(floor, own);
  std::vector<Warning>& warnings = result.report.warnings;
  std::string uneven_sizes;
  for (Index k = 0; k < m; ++k) {
    const Trial& trial = trials[k + 1];
    result.points.push_back(state.with_gains(trial, own));
    if (is_uneven(trial)) uneven_sizes += join(uneven_sizes.empty() ? "" : ", ", sizes[k]);
    if (!trial.in_reach()) warnings.push_back(no_forecast_warning(trial.point));
  }
  if (!uneven_sizes.empty()) {
    warnings.emplace(warnings.begin(), Warning::Code::approximation,
                     join(uneven, ", so the forecast at size ", uneven_sizes,
                          " may be off by more than its interval. Scale the rows to one norm, "
                          "raise z, or use a larger pilot"));
  }
  warnings.insert(warnings.begin(), state.doubts.begin(), state.doubts.end());
  return result;
}

SizeNeeded LearningCurve::size_for(Metric metric, double target) const {
  const bool rate = metric == Metric::error_rate;
  require(rate || metric == Metric::mse, name_of(metric), " is forecast only by subsamples");
  require(!rate || state_->signs, "error_rate is a target only for classification");
  require_positive(rate ? "error_rate" : "mse", target);
  require(!rate || target < 1, "error_rate must be a fraction below 1, but is ", target);
  return size_needed(*this, state_->pilot.rows(), metric, target);
}

}  // namespace rmtfast
