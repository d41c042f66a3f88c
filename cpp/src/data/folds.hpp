// Which rows leave a fit together.
#pragma once

#include <vector>

#include "rmtfast/types.hpp"

namespace rmtfast::sample {

// Both ascend, and number the kept rows.
struct Fold {
  IndexVector scored;    // A group.
  IndexVector left_out;  // That group, and the rows within the gap of it.
};

// A fold for each label of `groups`, or for each row if that is empty. The labels and the gap refer
// to the caller's `rows` rows, of which a fit sees the ascending `kept`. Refuses a fold that leaves
// nothing to fit.
std::vector<Fold> group_folds(const IndexVector& groups, Index gap, const IndexVector& kept,
                              Index rows);

}  // namespace rmtfast::sample
