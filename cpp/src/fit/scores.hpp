// What predictions and their calibration share.
#pragma once

#include "rmtfast/types.hpp"

namespace rmtfast::fit {

// (−s, s) for one column s, and otherwise the scores themselves.
Matrix score_for_each_class(MatrixRef scores);

// Turns each row of logits into its log-probabilities, and returns the probabilities.
Matrix to_log_softmax(Matrix& logits);

// Refuses labels and weights that are not those of these scores' rows and classes.
void require_labels(MatrixRef scores, const IndexVector& labels, const Vector& weights);

}  // namespace rmtfast::fit
