#include "data/folds.hpp"

#include <algorithm>

#include "base/checks.hpp"
#include "data/training_set.hpp"

namespace rmtfast::sample {

std::vector<Fold> group_folds(const IndexVector& groups, Index gap, const IndexVector& kept,
                              Index rows) {
  require(groups.size() == 0 || groups.size() == rows,
          "groups must have one label for each of the ", rows, " rows of X, but has ",
          groups.size());
  require(gap >= 0, "gap must not be negative, but is ", gap);
  const Index reach = std::min(gap, rows);
  const auto members = rows_by_label(groups.size() ? IndexVector(groups(kept)) : kept);
  require(members.size() > 1,
          "groups must hold at least two groups of positive weight, but holds one");
  std::vector<Fold> folds;
  for (const auto& [label, scored] : members) {
    std::vector<Index> near;
    for (const Index row : scored) {
      Index next = std::lower_bound(kept.begin(), kept.end(), kept[row] - reach) - kept.begin();
      if (!near.empty()) next = std::max(next, near.back() + 1);
      for (; next < kept.size() && kept[next] <= kept[row] + reach; ++next) near.push_back(next);
    }
    require(Index(near.size()) < kept.size(), "gap must leave rows to fit, but a gap of ", gap,
            " around the group of row ", kept[scored[0]], " covers them all");
    folds.push_back({scored, Eigen::Map<const IndexVector>(near.data(), near.size())});
  }
  return folds;
}

}  // namespace rmtfast::sample
