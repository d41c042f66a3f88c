// Samples, targets and weights as every fit takes them.
#pragma once

#include <map>

#include "rmtfast/data.hpp"

namespace rmtfast::sample {

struct TrainingSet {
  Data X;
  Matrix Y;
  Vector weights;  // Empty if they are equal.
  bool intercept = false;
  // For ridge, and otherwise empty: if X is a kernel, each row's own column in it; and the factor
  // of each column's penalty.
  IndexVector kernel_columns = {};
  Vector penalty_factors = {};

  Index rows() const { return X.rows(); }
  double weight(Index row) const { return weights.size() ? weights[row] : 1; }
  double total_weight() const { return weights.size() ? weights.sum() : rows(); }
  // ω = w/Σw
  Vector shares() const;
  // Whether a fit can interpolate. The n×n side is then the smaller and the more exact one.
  bool is_wide() const { return X.cols() + intercept >= rows(); }
  // The order of the smaller Gram matrix.
  Index order() const { return is_wide() ? rows() : X.cols(); }

  TrainingSet select_rows(const IndexVector& rows) const;
};

// Which of the caller's rows a fit sees: those of positive weight.
struct RowSplit {
  IndexVector kept, dropped;  // Each ascending.
};

// The kept rows, with weights of at most 1, or a refusal. `targets` is Y's name in messages,
// in lower case for a vector.
// X's values are left for the first pass over them to check.
std::pair<TrainingSet, RowSplit> checked_training_set(const TrainingSet& given,
                                                      const char* targets);

// An intercept takes one row, and leaving one out takes another.
void require_enough_rows(const TrainingSet& set);

// The ascending rows that have each label.
std::map<Index, IndexVector> rows_by_label(const IndexVector& labels);

}  // namespace rmtfast::sample
