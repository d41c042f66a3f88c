#include "forecast/intervals.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "search/bracketed.hpp"

namespace rmtfast::sample {
namespace {

// Gaussian data give the squared errors a variation of 2, and the leverages one of 2/dof. A sample
// seldom has more than this in place of the 2.
constexpr double kLightTail = 2.5;
// Leverages may vary by this much more, as those of images do, and leave the intervals sound.
constexpr double kHarmlessLeverage = 0.5;
// These are set so that 90% intervals cover at least 80% under log-normal targets, and under noise
// or rows with Student's t₃ law.
constexpr double kTailAllowance = 1.5, kLeverageWeight = 3;

}  // namespace

double normal_quantile(double probability) {
  const auto excess = [&](double x) { return std::log(normal_cdf(x) / probability); };
  return search::find_root(excess, {-30, excess(-30)}, {9, excess(9)}, 1e-13);
}

// P(|T| < √ν·tan θ) is a finite series in cos θ (Abramowitz and Stegun, 26.7.3 and 26.7.4).
double student_quantile(double probability, Index degrees_of_freedom) {
  const Index nu = std::clamp<Index>(degrees_of_freedom, 1, 100000);
  const auto excess = [&](double theta) {
    const double cosine = std::cos(theta);
    double sum = 0, term = nu % 2 ? cosine : 1;
    for (Index power = nu % 2; power <= nu - 2; power += 2) {
      sum += term;
      term *= cosine * cosine * (power + 1) / (power + 2);
    }
    sum *= std::sin(theta);
    return (nu % 2 ? 2 / kPi * (theta + sum) : sum) - (2 * probability - 1);
  };
  if (probability <= 0.5) return 0;
  return std::sqrt(nu) *
         std::tan(search::find_root(excess, {0, excess(0)}, {kPi / 2, 2 - 2 * probability}, 1e-14));
}

Warning no_forecast_warning(const ForecastPoint& point) {
  return {Warning::Code::out_of_reach,
          join("no forecast at size ", point.size, ": ", point.reason)};
}

double tail_allowance(double rows, double loss_variation, double leverage_variation, double dof) {
  const double of_losses = std::max(0.0, loss_variation - kLightTail);
  const double of_rows = std::max(0.0, leverage_variation - kLightTail / dof - kHarmlessLeverage);
  return kTailAllowance * std::sqrt((of_losses + kLeverageWeight * of_rows) / rows);
}

Estimate mse_interval(double mse, double relative_variance, double allowance, double quantile) {
  const double error = std::sqrt(relative_variance);
  return {mse, mse * std::exp(-quantile * error), mse * std::exp(quantile * (error + allowance))};
}

Estimate rate_interval(double rate, double variance, double rows, double quantile) {
  const double prior = quantile * quantile / rows, centre = (rate + prior / 2) / (1 + prior);
  const double half = quantile * std::sqrt(variance + prior / (4 * rows)) / (1 + prior);
  return {rate, std::clamp(centre - half, 0.0, rate), std::clamp(centre + half, rate, 1.0)};
}

Estimate gain_interval(double gain, double variance, double allowance, double quantile) {
  const double half = quantile * std::sqrt(variance), far = gain * std::exp(quantile * allowance);
  return {gain, std::min(gain, far) - half, std::max(gain, far) + half};
}

}  // namespace rmtfast::sample
