#include "sample/robust/held_out.hpp"

#include "base/checks.hpp"
#include "base/report.hpp"

namespace rmtfast::robust {
namespace {

// A large fold scores at least one row in this many.
constexpr Index kMostRefits = 12;

// The rows of each class, if Y codes classes as ±1: the two signs of one column, or else the +1 of
// each column.
std::vector<IndexVector> rows_of_classes(const Matrix& Y) {
  std::vector<IndexVector> classes;
  if ((Y.array().abs() != 1).any()) return classes;
  for (Index j = 0; j < Y.cols(); ++j) {
    for (auto& [sign, rows] : sample::rows_by_label(Y.col(j).cast<Index>()))
      if (sign > 0 || Y.cols() == 1) classes.push_back(std::move(rows));
  }
  return classes;
}

}  // namespace

HeldOut::HeldOut(const sample::TrainingSet& set, const IndexVector& kept, Index all_rows,
                 const RobustOptions& options)
    : votes_(Vector::Ones(set.rows())) {
  if (options.groups.size() || options.gap != 0)
    folds_ = sample::group_folds(options.groups, options.gap, kept, all_rows);
  Index voting_classes = 0;
  for (const IndexVector& members : rows_of_classes(set.Y)) {
    const std::vector<Index> lone = rows_leaving_with(members);
    for (const Index row : lone) votes_[row] = 0;
    voting_classes += Index(lone.size()) < members.size();
  }
  lone_rows_ = (votes_.array() == 0).count();
  if (lone_rows_ == 0) return;
  can_choose_ = voting_classes > 1 && lone_rows_ < set.rows();
  if (can_choose_) {
    votes_ /= votes_.dot(set.shares());
  } else {
    votes_.setOnes();
  }
}

sample::Fold HeldOut::fold(Index k) const {
  if (!folds_.empty()) return folds_[k];
  return {IndexVector::Constant(1, k), IndexVector::Constant(1, k)};
}

bool HeldOut::is_large(const sample::Fold& fold) const {
  return !folds_.empty() && kMostRefits * fold.scored.size() >= votes_.size();
}

// Those of the ascending `members` whose fold leaves them all out.
std::vector<Index> HeldOut::rows_leaving_with(const IndexVector& members) const {
  std::vector<Index> rows;
  if (folds_.empty() && members.size() == 1) rows.push_back(members[0]);
  for (const auto& [scored, left_out] : folds_) {
    if (std::includes(left_out.begin(), left_out.end(), members.begin(), members.end())) {
      std::set_intersection(scored.begin(), scored.end(), members.begin(), members.end(),
                            std::back_inserter(rows));
    }
  }
  return rows;
}

std::string HeldOut::warning() const {
  if (lone_rows_ == 0) return {};
  return lone_rows_warning(lone_rows_, votes_.size(), folds_.empty(), can_choose_);
}

}  // namespace rmtfast::robust
