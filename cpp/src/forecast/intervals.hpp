// Confidence intervals of errors and gains. `quantile` is that of the interval's upper end.
#pragma once

#include "rmtfast/forecast.hpp"

namespace rmtfast::sample {

Warning no_forecast_warning(const ForecastPoint& beyond_reach);

// The inverse of Φ, for a probability in (0, 1).
double normal_quantile(double probability);
// That of Student's law, for a probability in [½, 1).
double student_quantile(double probability, Index degrees_of_freedom);

// Where the rows' squared errors or their leverages have a heavy tail, most pilots miss the largest
// errors, and so understate both the MSE and its variance. This is what an interval's outer end
// then adds to the relative standard error; it is 0 for Gaussian data. A variation is a variance
// over a squared mean, and `dof` is the sum of the leverages, each taken as h/(1 − h).
double tail_allowance(double rows, double loss_variation, double leverage_variation = 0,
                      double dof = 1);

// Symmetric in the logarithm, but for the tail's allowance.
Estimate mse_interval(double mse, double relative_variance, double allowance, double quantile);
// Wilson's interval, with the binomial variance replaced.
Estimate rate_interval(double rate, double variance, double rows, double quantile);
// Symmetric, but for the tail's allowance at the end away from 0.
Estimate gain_interval(double gain, double variance, double allowance, double quantile);

}  // namespace rmtfast::sample
