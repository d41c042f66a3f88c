// Which rows leave a fit together, and which of them have a say in the choice of z.
#pragma once

#include <string>

#include "data/folds.hpp"
#include "data/training_set.hpp"
#include "rmtfast/robust_path.hpp"

namespace rmtfast::robust {

// All rows are numbered among the kept ones.
class HeldOut {
 public:
  HeldOut() = default;
  HeldOut(const sample::TrainingSet& set, const IndexVector& kept, Index all_rows,
          const RobustOptions& options);

  // Empty if each row leaves alone.
  const std::vector<sample::Fold>& folds() const { return folds_; }
  // These two count a row that leaves alone as a fold.
  Index count() const { return folds_.empty() ? votes_.size() : folds_.size(); }
  sample::Fold fold(Index k) const;
  // Whether the fold is one of so few that it is refitted, rather than reached in one step.
  bool is_large(const sample::Fold& fold) const;

  // A row that takes its whole class with it is scored wrongly at every z, and least wrongly by a
  // fit that says nothing. Its vote is 0. The others' are equal, and have a weighted mean of 1.
  const Vector& votes() const { return votes_; }
  // False if fewer than two classes would vote. All votes are then 1.
  bool can_choose() const { return can_choose_; }
  // What to tell the caller of such rows, if there are any.
  std::string warning() const;

 private:
  std::vector<Index> rows_leaving_with(const IndexVector& members) const;

  std::vector<sample::Fold> folds_;
  Vector votes_;
  Index lone_rows_ = 0;
  bool can_choose_ = true;
};

}  // namespace rmtfast::robust
