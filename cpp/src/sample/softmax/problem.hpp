// A checked data set of k classes. The solver sees only the "kept" rows, those of positive weight.
#pragma once

#include "rmtfast/softmax_path.hpp"
#include "sample/softmax/features.hpp"
#include "search/grid.hpp"

namespace rmtfast::softmax {

struct Problem {
  Problem(const Data& X, const IndexVector& labels, const RobustOptions& options, Multiclass loss);
  Problem(const Problem&) = delete;

  Index rows() const { return labels.size(); }
  bool is_softmax() const { return loss == Multiclass::softmax; }

  // The coordinates of the best constant fit.
  Matrix null_fit() const;
  // The z at which the penalty equals the curvature of the constant fit in a typical direction.
  double typical_z() const;
  // What the default grid must cover, and how far it may widen.
  search::Range default_range() const;

  Data all;
  RobustOptions options;
  Multiclass loss;
  sample::TrainingSet set;
  sample::RowSplit split;
  IndexVector labels;
  Index classes;
  Vector shares;        // ω, of the rows.
  Vector class_shares;  // Their sums.
  Features features;

 private:
  Problem(const Data& X, std::pair<sample::TrainingSet, sample::RowSplit> checked,
          const RobustOptions& options, Multiclass loss);
  double null_curvature() const;
};

}  // namespace rmtfast::softmax
