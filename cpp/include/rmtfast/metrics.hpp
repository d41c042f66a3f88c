// What heads, comparisons and forecasts are judged by. Empty weights are equal.
#pragma once

#include <string>

#include "rmtfast/types.hpp"

namespace rmtfast {

// Less is better, but for the AUC.
enum class Metric {
  mse,               // Summed over the outputs. For classes, that of the probabilities.
  error_rate,        // Of the class of greatest score.
  balanced_error,    // The mean of the classes' own error rates.
  log_loss,          // In nats.
  auc,               // Of more than two classes, the mean for each against the rest.
  mae,               // The absolute error, summed over the outputs.
  poisson_deviance,  // 2(y ln(y/μ) − y + μ)
};

// The names are the enumerators'. Any other is refused.
RMTFAST_API Metric metric_named(const std::string& name);
RMTFAST_API std::string name_of(Metric metric);
// Refuses a metric that is not one for classes, or for numbers.
RMTFAST_API void require_metric(Metric metric, bool classification);

// `value` is the weighted mean of `terms`, and to first order its sampling error is that of their
// mean. So standard errors and paired differences, over rows or groups, are the same for every
// metric. A term is the row's own error where the metric is a mean of such.
struct Judgement {
  double value;
  Vector terms;  // n
};

// `log_probabilities` is n×k. The two error rates and the AUC of two classes need only scores in
// the same order, of which one column s stands for (−s, s). A label of −1 is of a class that the
// head has never seen: it is an error, and the log loss and the AUC pass over it. The value is NaN
// if no row can be judged, as for the AUC of one class.
RMTFAST_API Judgement judge_classes(Metric metric, MatrixRef log_probabilities,
                                    const IndexVector& labels, const Vector& weights = {});
// Both are n×d, on one scale: for the deviance, expected counts beside counts.
RMTFAST_API Judgement judge_numbers(Metric metric, MatrixRef predictions, MatrixRef Y,
                                    const Vector& weights = {});

// The error rate, or the log loss where that cannot tell heads apart: where one class has most of
// the weight, or a head's held-out `scores`, if given, do not clearly beat always naming it.
RMTFAST_API Metric telling_metric(const IndexVector& labels, const Vector& weights = {},
                                  MatrixRef scores = {});

}  // namespace rmtfast
