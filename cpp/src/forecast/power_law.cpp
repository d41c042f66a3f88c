// The learning curve a + b·n⁻ᶜ through the pilot's own error, fitted to its subsamples' errors.
//
// For each c the fit is linear. One pilot barely tells c, so the fits are averaged, each by its
// likelihood, and their spread enters the intervals.
#include <algorithm>

#include "base/checks.hpp"
#include "forecast/intervals.hpp"
#include "linalg/lapack.hpp"
#include "rmtfast/subsamples.hpp"

namespace rmtfast {
namespace {

constexpr double kLeastGrowth = 1.0 / 8, kMostGrowth = 16;

bool is_fraction(Metric metric) {
  return metric == Metric::error_rate || metric == Metric::balanced_error || metric == Metric::auc;
}

// One metric's curve.
class PowerLaw {
 public:
  PowerLaw(const SubsampleErrors& errors, Index metric)
      : own_(errors.own[metric]), covariance_(errors.covariance[metric]) {
    constexpr double kMisfit = 0.1;  // The law's own error at each level, as a share of its excess.
    const Vector excess = errors.excess.row(metric);
    const Index levels = excess.size();
    covariance_.diagonal().tail(levels) += (kMisfit * excess).cwiseAbs2();
    Matrix precision = covariance_.bottomRightCorner(levels, levels);
    precision.diagonal().array() += 1e-9 * precision.trace() + 1e-100;
    require(linalg::invert(View<double>(precision)), "the subsamples' errors must be finite");

    // Generalised least squares of excess = b·(share⁻ᶜ − 1), for each c.
    solvers_.resize(levels, exponents_.size());
    b_.resize(exponents_.size());
    Vector misses(exponents_.size());
    for (Index k = 0; k < exponents_.size(); ++k) {
      const Vector shape = errors.shares.array().pow(-exponents_[k]) - 1,
                   weighted = precision.lazyProduct(shape);
      solvers_.col(k) = weighted / weighted.dot(shape);
      b_[k] = solvers_.col(k).dot(excess);
      const Vector residual = excess - b_[k] * shape;
      misses[k] = residual.dot(precision.lazyProduct(residual));
    }
    weights_ = ((misses.minCoeff() - misses.array()) / 2).exp();
    weights_ /= weights_.sum();
    if (errors.z_power) b_ = b_.cwiseMax(0);  // Tuned, more data never hurt.
  }

  struct Gain {
    double value, variance, variance_of_error;
  };
  // At `growth` times the pilot. No error falls below 0.
  Gain at(double growth) const {
    constexpr double kDoubt = 0.25;  // The law's own error, as a share of a gain.
    const Vector shapes = 1 - (-std::log(growth) * exponents_.array()).exp();
    const Vector gains = b_.cwiseProduct(shapes).cwiseMin(own_);
    const double gain = weights_.dot(gains);
    const double doubt =
        weights_.dot((gains.array() - gain).square().matrix()) + std::pow(kDoubt * gain, 2);
    const auto variance = [&](double of_own) {
      Vector gradient(covariance_.rows());
      gradient << of_own, solvers_.lazyProduct(weights_.cwiseProduct(shapes));
      return gradient.dot(covariance_.lazyProduct(gradient)) + doubt;
    };
    return {gain, variance(0), variance(-1)};
  }

 private:
  const Vector exponents_ = Vector::LinSpaced(15, 0.3, 1);
  double own_;
  Matrix covariance_, solvers_;
  Vector b_, weights_;
};

class SubsampleCurve {
 public:
  SubsampleCurve(const SubsampleErrors& errors, double level) : errors_(errors) {
    constexpr Index kLeastLevels = 2;
    require(0 < level && level < 1, "level must lie between 0 and 1, but is ", level);
    require(
        Index(errors.metrics.size()) == errors.own.size() && has(Metric::mse) && has(errors.metric),
        "the subsamples' errors must name each of their metrics");
    quantile_ = sample::student_quantile((1 + level) / 2, errors.units - 1);
    for (Index m = 0; errors.shares.size() >= kLeastLevels && m < errors.own.size(); ++m)
      laws_.emplace_back(errors, m);
  }

  ForecastPoint at(double size) const {
    const double growth = size / errors_.rows;
    ForecastPoint point{size, Estimate::kNone, {}, {}, Reach::beyond, {}};
    if (laws_.empty()) {
      point.reason = "the pilot has too few rows or groups to draw subsamples from";
    } else if (!(kLeastGrowth * (1 - 1e-9) <= growth && growth <= kMostGrowth * (1 + 1e-9))) {
      point.reason = join("subsamples tell only from 1/", 1 / kLeastGrowth, " to ", kMostGrowth,
                          " times the pilot");
    } else {
      point.reach = Reach::within;
      point.z = errors_.z * std::pow(growth, errors_.z_power.value_or(0));
      std::tie(point.mse, point.mse_gain) = error_and_gain(Metric::mse, growth);
      if (has(Metric::error_rate))
        std::tie(point.error_rate, point.error_gain) = error_and_gain(Metric::error_rate, growth);
      std::tie(point.value, point.gain) = error_and_gain(errors_.metric, growth);
      if (errors_.metric == Metric::auc)
        point.value = {1 - point.value.value, 1 - point.value.upper, 1 - point.value.lower};
    }
    return point;
  }

  bool has(Metric metric) const { return place_of(metric) < Index(errors_.metrics.size()); }

  // For the AUC, the error is 1 less it.
  std::pair<Estimate, Estimate> error_and_gain(Metric metric, double growth) const {
    const Index place = place_of(metric);
    const PowerLaw::Gain gain = laws_[place].at(growth);
    const double rows = errors_.rows, value = std::max(errors_.own[place] - gain.value, 0.0);
    if (is_fraction(metric)) {
      // Where no row changed sides, one might.
      return {sample::rate_interval(std::min(value, 1.0), gain.variance_of_error, rows, quantile_),
              signed_gain(growth, gain.value, gain.variance + (growth != 1) / (rows * rows), 0)};
    }
    const bool squares_of_numbers = metric == Metric::mse && !has(Metric::error_rate);
    const double allowance =
        squares_of_numbers ? sample::tail_allowance(rows, errors_.squared_variation) : 0;
    const double relative =
        gain.variance_of_error / std::max({value * value, gain.variance_of_error, 1e-300});
    const auto in_units = [unit = metric == Metric::mse ? errors_.unit : 1](Estimate e) {
      return Estimate{unit * e.value, unit * e.lower, unit * e.upper};
    };
    return {in_units(sample::mse_interval(value, relative, allowance, quantile_)),
            in_units(signed_gain(growth, gain.value, gain.variance, allowance))};
  }

 private:
  Index place_of(Metric metric) const {
    const std::vector<Metric>& all = errors_.metrics;
    return std::find(all.begin(), all.end(), metric) - all.begin();
  }

  Estimate signed_gain(double growth, double gain, double variance, double allowance) const {
    const Estimate e = sample::gain_interval(gain, variance, allowance, quantile_);
    if (!errors_.z_power) return e;
    const auto bounded = [=](double x) { return growth > 1 ? std::max(x, 0.0) : std::min(x, 0.0); };
    return {bounded(e.value), bounded(e.lower), bounded(e.upper)};
  }

  const SubsampleErrors& errors_;
  double quantile_;
  std::vector<PowerLaw> laws_;
};

// The least size at which a part of the estimates meets the target; infinite if it never does.
double first_crossing(const std::vector<std::pair<double, Estimate>>& points,
                      double Estimate::* part, double target) {
  for (std::size_t k = 0; k < points.size(); ++k) {
    const auto& [size, here] = points[k];
    if (!(here.*part <= target)) continue;
    if (k == 0) return std::ceil(size);
    const auto& [smaller, before] = points[k - 1];
    return std::ceil(size + (smaller - size) * (target - here.*part) / (before.*part - here.*part));
  }
  return HUGE_VAL;
}

}  // namespace

Forecast forecast(const SubsampleErrors& errors, VectorRef sizes, double level) {
  const SubsampleCurve curve(errors, level);
  Forecast result{{}, curve.at(HUGE_VAL), {}};
  for (const double size : sizes) {
    const ForecastPoint& point = result.points.emplace_back(curve.at(size));
    if (point.reach == Reach::beyond)
      result.report.warnings.push_back(sample::no_forecast_warning(point));
  }
  return result;
}

SizeNeeded size_for(const SubsampleErrors& errors, Metric metric, double target, double level) {
  constexpr Index kSizesPerDoubling = 16;
  const SubsampleCurve curve(errors, level);
  require(curve.has(metric), name_of(metric), " is a target only for ",
          metric == Metric::error_rate ? "classification" : "a forecast by that metric");
  require(target > 0 && target < (is_fraction(metric) ? 1 : HUGE_VAL), name_of(metric),
          " must be positive and ", is_fraction(metric) ? "a fraction below 1" : "finite",
          ", but is ", target);
  if (metric == Metric::auc) target = 1 - target;
  std::vector<std::pair<double, Estimate>> points;
  for (Index k = 0; k <= kSizesPerDoubling * std::log2(kMostGrowth / kLeastGrowth); ++k) {
    const ForecastPoint point =
        curve.at(errors.rows * kLeastGrowth * std::exp2(1.0 * k / kSizesPerDoubling));
    if (point.reach == Reach::beyond) return {{}, std::nullopt, point.reason, {}};
    points.emplace_back(point.size, curve.error_and_gain(metric, point.size / errors.rows).first);
  }
  const Estimate size{first_crossing(points, &Estimate::value, target),
                      first_crossing(points, &Estimate::lower, target),
                      first_crossing(points, &Estimate::upper, target)};
  if (std::isinf(size.value))
    return {
        size,
        std::nullopt,
        join("the target is not met at ", kMostGrowth, " times the pilot, where subsamples end"),
        {}};
  return {size,
          true,
          points[0].second.value <= target
              ? "the target is met at the least size that can be forecast"
              : "",
          {}};
}

}  // namespace rmtfast
