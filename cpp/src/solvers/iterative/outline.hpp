// What the iterative solver knows of a problem without a pass.
#pragma once

#include "rmtfast/row_passes.hpp"
#include "search/grid.hpp"

namespace rmtfast::iterative {

// A d×(p + 1) fit for X less its centre, as B above b for X.
Matrix uncentred(MatrixRef fit, const Vector& centre);

struct Outline {
  // `targets` is the summary's, with a column for each score; and `lost`, folds×classes, tells
  // which classes each fold leaves no row of. `penalised` is 1 or 0 for each column of X.
  Outline(const RowSummary& summary, const Matrix& targets, const MatrixOf<bool>& lost,
          Vector penalised);

  Index columns() const { return centre.size(); }
  Index folds() const { return fixed_scores.cols(); }
  // The best constant fit, d×(p + 1).
  Matrix null_fit() const;
  // The z at which the penalty equals the curvature of that fit in a typical direction.
  double typical_z() const;
  search::Range default_range() const;
  // The inverse of `uncentred`.
  Matrix fit_of(const Matrix& coefficients) const;

  bool softmax, classifies, intercept, single_precision;
  Index rows, outputs;
  Vector centre, variances, penalised;
  // Of the best constant fit: its scores, half its mean ℓ″, and how far scores may lie from its.
  Vector null_scores, units;
  double null_curvature;
  // d×folds. An intercept has no minimum if its class, or every other, is lost. Its score is then
  // held at this value, which is otherwise 0.
  Matrix fixed_scores;
  // The eigenvectors and eigenvalues of the covariance, if there is one: see Preconditioner.
  Matrix basis;
  Vector spectrum;

  // Whether passes may be in float, and whether they cost so little that every fit may be exact.
  bool floats, cheap = false;
  // The most columns of a batch, unless one fit has more.
  Index most_width = 96;
  bool grouped = false;  // Folds are groups or stretches of time, which differ more than rows do.
  bool can_choose_z = true;  // See fit::HeldOut.
  Index max_iterations = 1000;
  double tolerance = 0;  // See RobustOptions.

 private:
  void fit_constants(const RowSummary& summary, const Matrix& targets);
  void find_spectrum(Matrix covariance);
};

}  // namespace rmtfast::iterative
