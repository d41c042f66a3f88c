// Which rows leave a fit together.
#pragma once

#include <vector>

#include "rmtfast/types.hpp"

namespace rmtfast::fit {

// Both ascend, and number the kept rows.
struct Fold {
  IndexVector scored;    // A group.
  IndexVector left_out;  // That group, and the rows within the gap of it.
};

// A fold is made on request, so a gap takes no memory.
class Folds {
 public:
  // One for each label of `groups`, or for each row if that is empty. The labels and the gap refer
  // to the caller's `rows` rows, of which a fit sees the ascending `kept`. Refuses a fold that
  // leaves nothing to fit.
  Folds(const IndexVector& groups, Index gap, IndexVector kept, Index rows);

  bool are_single_rows() const { return groups_.empty() && reach_ == 0; }
  Index count() const { return groups_.empty() ? kept_.size() : groups_.size(); }
  Fold operator[](Index k) const;

  // These folds, united until there are about `most`: neighbours if there is a gap, and otherwise
  // dealt at random, but so that each class of `labels`, which may be empty, is spread evenly.
  Folds united(Index most, const IndexVector& labels) const;

 private:
  IndexVector members(Index k) const;
  void require_rows_to_fit() const;

  IndexVector kept_;
  Index reach_;
  std::vector<IndexVector> groups_;
};

}  // namespace rmtfast::fit
