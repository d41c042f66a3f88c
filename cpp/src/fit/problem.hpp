// A checked problem under a convex loss, as each of its solvers takes it. They see the kept rows,
// and the columns as the penalty has scaled them.
#pragma once

#include "fit/held_out.hpp"
#include "fit/penalty.hpp"
#include "rmtfast/robust_path.hpp"

namespace rmtfast::fit {

// Refuses a null loss, and one that is not differentiable.
void require_fittable(const LossPtr& loss);

class Problem {
 public:
  Problem(const Data& X, MatrixRef Y, LossPtr loss, const RobustOptions& options);
  static Problem of_labels(const Data& X, const IndexVector& labels, LossPtr loss,
                           const RobustOptions& options);

  Index rows() const { return set.rows(); }
  // The targets of one column of scores: those given, or ±1 for a class against the rest.
  Vector targets(Index column) const;
  // Whether n×d arrays are too large to keep at every z of a path.
  bool has_many_scores() const;
  // The folds of real refits: its own, or as many as are affordable.
  HeldOut refitted_folds() const;

  // B above b, from a solver's columns to the caller's, and back.
  Matrix given_coefficients(Matrix coefficients) const;
  Matrix scaled_coefficients(MatrixRef coefficients) const;
  // Turns a solver's fit into the caller's. A row of weight zero gets the fit's own prediction.
  void publish(RobustFit& fit) const;

  Data all;  // X as it was given.
  LossPtr loss;
  Index max_iterations;
  bool mixed_precision;
  SolverMethod method;
  double tolerance;
  Penalty penalty;
  sample::TrainingSet set;  // Its Y is empty for a classifier.
  HeldOut held_out;
  Index outputs;  // d

 private:
  using Checked = std::pair<sample::TrainingSet, sample::RowSplit>;
  Problem(const Data& X, Checked checked, const Classes& classes, LossPtr loss,
          const RobustOptions& options);
};

}  // namespace rmtfast::fit
