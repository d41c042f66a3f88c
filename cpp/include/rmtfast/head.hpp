// What a fitted head says of rows: scores, classes, probabilities and error rates.
//
// Scores are n×k, with a column for each class. One column s stands for two classes, as (−s, s).
// Labels number the classes from 0, and empty weights are equal.
#pragma once

#include "rmtfast/data.hpp"

namespace rmtfast {

// X·coef + intercept, for a p×d `coef`. An empty intercept is zero.
RMTFAST_API Matrix predict(const Data& X, MatrixRef coef, VectorRef intercept = Vector());

// The class of each row's greatest score; of equal ones, the first.
RMTFAST_API IndexVector predicted_classes(MatrixRef scores);

// The weighted share of rows whose predicted class is not their label.
RMTFAST_API double error_rate(MatrixRef scores, const IndexVector& labels,
                              const Vector& weights = {});

// How a loss's scores give probabilities. Logistic ones, of each class against the rest, are scaled
// to sum to 1.
enum class Link { softmax, logistic };
// n×k logarithms.
RMTFAST_API Matrix log_probabilities(MatrixRef scores, Link link);

// Platt's scaling with one slope for all classes, for scores that are no logits, such as ridge's:
// the probabilities are the softmax of slope·scores + offsets.
struct Calibration {
  double slope = 1;
  Vector offsets;  // k
  Report report = {};
};
// By maximum likelihood. The scores should be held-out decisions.
RMTFAST_API Calibration calibrate(MatrixRef scores, const IndexVector& labels,
                                  const Vector& weights = {});
RMTFAST_API Matrix log_probabilities(MatrixRef scores, const Calibration& calibration);

struct CountingOptions {
  Vector sample_weight = {};
  IndexVector groups = {};  // Of the rows that were held out together.
  // Whether the scores were calibrated, and grow with their class's size, as ridge's do.
  bool calibrated_ridge = false;
};
// The class that each held-out row counts as given. It is the most probable one, but for the
// closest calls, as many as the rows' own part in their classes' shares is likely to have decided.
RMTFAST_API IndexVector counted_classes(MatrixRef log_probabilities, const IndexVector& labels,
                                        const CountingOptions& options = {});

// For folds of your own: the rows that are alone in their class, which every path leaves out of the
// held-out loss; and whether two classes remain to choose z by.
struct LoneRows {
  VectorOf<bool> rows;
  bool can_choose_z;
  Report report;
};
RMTFAST_API LoneRows lone_rows(const IndexVector& labels, const Vector& sample_weight = {});

}  // namespace rmtfast
