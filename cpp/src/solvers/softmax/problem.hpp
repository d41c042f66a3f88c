// A problem of k classes, with its rows as this solver holds them.
#pragma once

#include "fit/problem.hpp"
#include "rmtfast/softmax_path.hpp"
#include "search/grid.hpp"
#include "solvers/softmax/features.hpp"

namespace rmtfast::softmax {

struct Problem {
  explicit Problem(const fit::Problem& given);
  Problem(const Problem&) = delete;

  Index rows() const { return labels.size(); }
  bool is_softmax() const { return loss == Multiclass::softmax; }

  // The coordinates of the best constant fit.
  Matrix null_fit() const;
  // The z at which the penalty equals the curvature of the constant fit in a typical direction.
  double typical_z() const;
  // What the default grid must cover, and how far it may widen.
  search::Range default_range() const;

  const fit::Problem& given;
  const sample::TrainingSet& set;
  const IndexVector& labels;
  const Vector& shares;  // ω, of the rows.
  const Vector& class_shares;
  Index classes;
  Multiclass loss;
  Features features;

 private:
  double null_curvature() const;
};

}  // namespace rmtfast::softmax
