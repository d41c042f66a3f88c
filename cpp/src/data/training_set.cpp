#include "data/training_set.hpp"

#include <cctype>

#include "base/checks.hpp"
#include "data/design.hpp"

namespace rmtfast::sample {

Vector TrainingSet::shares() const {
  return (weights.size() ? weights : Vector::Ones(rows())) / total_weight();
}

TrainingSet TrainingSet::select_rows(const IndexVector& rows) const {
  TrainingSet part{X.select_rows(rows), Matrix(rows.size(), Y.cols()),
                   Vector(weights.size() ? rows.size() : 0), intercept};
  for (Index c = 0; c < Y.cols(); ++c)
    for (Index i = 0; i < rows.size(); ++i) part.Y(i, c) = Y(rows[i], c);
  for (Index i = 0; i < part.weights.size(); ++i) part.weights[i] = weights[rows[i]];
  if (kernel_columns.size()) part.kernel_columns = kernel_columns(rows);
  part.penalty_factors = penalty_factors;
  return part;
}

std::pair<TrainingSet, RowSplit> checked_training_set(const TrainingSet& given,
                                                      const char* targets) {
  const Index n = given.rows();
  require_samples("X", given.X);
  require(given.Y.rows() == n, targets, " must have one ",
          std::islower(targets[0]) ? "value" : "row", " for each of the ", n,
          " rows of X, but has ", given.Y.rows());
  require(given.Y.cols() > 0, targets, " must have at least one column");
  require_finite(targets, given.Y);
  require_weights(given.weights, n);

  TrainingSet set = given;
  if (set.weights.size()) set.weights /= set.weights.maxCoeff();
  const double total = set.total_weight();
  IndexVector has_share(n);
  for (Index i = 0; i < n; ++i) has_share[i] = set.weight(i) / total > 0;
  std::map<Index, IndexVector> rows = rows_by_label(has_share);
  RowSplit split{std::move(rows[true]), std::move(rows[false])};
  if (split.dropped.size()) set = set.select_rows(split.kept);
  if (set.weights.size() && set.weights.minCoeff() == 1) set.weights.resize(0);
  require_enough_rows(set);
  return {std::move(set), std::move(split)};
}

void require_enough_rows(const TrainingSet& set) {
  require(set.rows() > set.intercept, "X must have at least ", 1 + set.intercept,
          " rows of positive weight", set.intercept ? " when an intercept is fitted" : "",
          ", but has ", set.rows(), " sample(s)");
}

std::map<Index, IndexVector> rows_by_label(const IndexVector& labels) {
  std::map<Index, std::vector<Index>> lists;
  for (Index i = 0; i < labels.size(); ++i) lists[labels[i]].push_back(i);
  std::map<Index, IndexVector> rows;
  for (const auto& [label, list] : lists)
    rows[label] = Eigen::Map<const IndexVector>(list.data(), list.size());
  return rows;
}

}  // namespace rmtfast::sample
