#include "fit/folds.hpp"

#include <algorithm>
#include <tuple>

#include "base/checks.hpp"
#include "base/random.hpp"
#include "data/training_set.hpp"

namespace rmtfast::fit {
namespace {

std::vector<IndexVector> rows_of_each(const IndexVector& labels) {
  std::vector<IndexVector> lists;
  for (auto& [label, rows] : sample::rows_by_label(labels)) lists.push_back(std::move(rows));
  return lists;
}

}  // namespace

Folds::Folds(const IndexVector& groups, Index gap, IndexVector kept, Index rows)
    : kept_(std::move(kept)), reach_(std::min(gap, rows)) {
  require(groups.size() == 0 || groups.size() == rows,
          "groups must have one label for each of the ", rows, " rows of X, but has ",
          groups.size());
  require(gap >= 0, "gap must not be negative, but is ", gap);
  if (groups.size()) groups_ = rows_of_each(groups(kept_));
  require(are_single_rows() || count() > 1,
          "groups must hold at least two groups of positive weight, but holds one");
  require_rows_to_fit();
}

void Folds::require_rows_to_fit() const {
  for (Index k = 0; reach_ > 0 && k < count(); ++k) {
    const Fold fold = (*this)[k];
    require(fold.left_out.size() < kept_.size(), "gap must leave rows to fit, but a gap of ",
            reach_, " around the group of row ", kept_[fold.scored[0]], " covers them all");
  }
}

IndexVector Folds::members(Index k) const {
  return groups_.empty() ? IndexVector::Constant(1, k) : groups_[k];
}

Fold Folds::operator[](Index k) const {
  const IndexVector scored = members(k);
  if (reach_ == 0) return {scored, scored};
  std::vector<Index> near;
  for (const Index row : scored) {
    Index next = std::lower_bound(kept_.begin(), kept_.end(), kept_[row] - reach_) - kept_.begin();
    if (!near.empty()) next = std::max(next, near.back() + 1);
    for (; next < kept_.size() && kept_[next] <= kept_[row] + reach_; ++next) near.push_back(next);
  }
  return {scored, Eigen::Map<const IndexVector>(near.data(), near.size())};
}

Folds Folds::united(Index most, const IndexVector& labels) const {
  if (count() <= most) return *this;
  const Index rows = kept_.size();
  Random random(0);
  std::vector<std::tuple<Index, double, Index>> order;  // The class, a random key, and the fold.
  for (Index k = 0; k < count(); ++k)
    order.emplace_back(labels.size() ? labels[members(k)[0]] : 0, random.uniform(), k);
  if (reach_ == 0) std::sort(order.begin(), order.end());
  IndexVector new_fold(rows);
  for (Index place = 0, done = 0; place < count(); ++place) {
    const IndexVector own = members(std::get<2>(order[place]));
    // A run of neighbours takes the folds whose middle lies in its share of the rows.
    for (const Index row : own)
      new_fold[row] = reach_ == 0 ? place % most : (done + own.size() / 2) * most / rows;
    done += own.size();
  }
  Folds fewer = *this;
  fewer.groups_ = rows_of_each(new_fold);
  fewer.require_rows_to_fit();
  return fewer;
}

}  // namespace rmtfast::fit
