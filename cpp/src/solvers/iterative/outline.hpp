// What the iterative solver knows of a problem without a pass.
#pragma once

#include "rmtfast/row_passes.hpp"
#include "search/grid.hpp"
#include "solvers/iterative/packed_columns.hpp"

namespace rmtfast::iterative {

// A d×(p + 1) fit for X less its centre, as B above b for X.
Matrix uncentred(MatrixRef fit, const Vector& centre);

// Of the sample from which a score's own covariance comes.
constexpr double kSampledRowsPerColumn = 8;

struct Outline {
  // `targets` is the summary's, with a column for each score; and `lost`, folds×classes, tells
  // which classes each fold leaves no row of. `penalised` is 1 or 0 for each column of X.
  Outline(const RowSummary& summary, const Matrix& targets, const MatrixOf<bool>& lost,
          Vector penalised);

  // From then on, fits are of these columns of a sparse X, if it has them.
  void pack(const Data& X);

  Index columns() const { return penalised.size(); }
  bool has_covariance() const { return covariance.size() || basis.size(); }
  Index folds() const { return fixed_scores.cols(); }
  // The best constant fit, d×(p + 1).
  Matrix null_fit() const;
  // The z at which the penalty equals the curvature of that fit in a typical direction.
  double typical_z() const;
  search::Range default_range() const;
  // From a fit to B above b for X, and back.
  Matrix coefficients_of(MatrixRef fit) const;
  Matrix fit_of(Matrix coefficients) const;

  bool softmax, classifies, intercept, single_precision;
  Index rows, outputs;
  Vector centre, variances;  // Of the columns of X.
  std::shared_ptr<const PackedColumns> packed;
  Vector penalised;  // Of the columns of a fit.
  // Of the best constant fit: its scores, half its mean ℓ″, and how far scores may lie from its.
  Vector null_scores, units;
  double null_curvature;
  // d×folds. An intercept has no minimum if its class, or every other, is lost. Its score is then
  // held at this value, which is otherwise 0.
  Matrix fixed_scores;
  // The covariance, if each score can afford to factorise its own. Or else its eigenvectors and
  // eigenvalues, if there is one.
  Matrix covariance, basis;
  Vector spectrum;
  // What the scores' own covariances cost to sample, in passes of one fit.
  double sampling_cost = 0;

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
  void find_spectrum(const Matrix& plain);
};

}  // namespace rmtfast::iterative
