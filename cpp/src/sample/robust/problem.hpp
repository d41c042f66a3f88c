// A checked data set with its solvers: what the public functions of robust_path.hpp share.
#pragma once

#include <map>

#include "data/training_set.hpp"
#include "rmtfast/robust_path.hpp"
#include "sample/robust/alo.hpp"
#include "search/grid.hpp"

namespace rmtfast::robust {

// Warns of the first fit, by descending z, whose rounding error is not tolerable.
void warn_of_rounding(Report& report, double z, double error);

// Refuses a problem whose Hessian cannot fit in memory; or, for the default grid, whose scout
// cannot.
void require_room(const sample::TrainingSet& set, bool default_grid);

// Rows of weight zero are dropped here. Solvers see the others, the "kept" rows, centred if there
// is an intercept.
class Problem {
 public:
  Problem(const Data& X, MatrixRef Y, const Loss& loss, const RobustOptions& options);

  Index outputs() const { return objectives_.size(); }
  const IndexVector& kept() const { return rows_.kept; }
  const Objective& objective(Index column) const { return objectives_[column]; }
  const HeldOut& held_out() const { return held_out_; }
  Index max_iterations() const { return options_.max_iterations; }
  void set_loss(const Loss& loss);
  // While frugal, one column at a time has a solver, and the others resume from coefficients. Fits
  // then have no scores, ALO scores or κ, and one column of the rest: its largest in each row.
  void set_frugal(bool frugal) { frugal_ = frugal; }
  Side& side();
  Newton& solver(Index column);

  // The default grid.
  search::Range range() const;
  // A z that shrinks not even the smallest column. Infinite if a fit can interpolate.
  double negligible_z() const;
  // A z at which the fit follows the data closely, for when held-out scores cannot choose one.
  double guessed_z() const;
  // What is wrong with the held-out scores at every z.
  std::vector<std::string> held_out_warnings() const;
  // Solves one column at z, from `start` (scores of all rows) if that is not empty. The result
  // warns of nothing, and its second part is the rounding error.
  std::pair<Report, double> solve(Index column, double z, MatrixRef start = {});
  // Fits in the side's coordinates and for the kept rows, in the order given.
  std::vector<RobustFit> fit(VectorRef z, MatrixRef start = {}, Progress* progress = nullptr);
  RobustFit fit_at(double z, MatrixRef start = {});
  // Turns such fits into what the caller sees.
  void publish(std::vector<RobustFit>& fits);

  // Columns of Move::coef as columns (β, b) for X as it was given.
  Matrix coefficients(Matrix coefs);
  // Scores of the kept rows as scores of all rows, the others predicted from `coefficients`.
  Matrix all_scores(const Matrix& scores, MatrixRef coefficients) const;

 private:
  Problem(const Data& X, std::pair<sample::TrainingSet, sample::RowSplit> checked,
          const RobustOptions& options);
  double null_curvature() const;
  void discount_wild_rows();
  Report approach(Newton& newton, double z, const Vector& start) const;
  Vector resume(Index column, double z);
  double error_rate(const Vector& scores) const;
  double error_rate(const IndexVector& guesses) const;

  Data all_;
  RobustOptions options_;
  sample::TrainingSet set_;
  sample::RowSplit rows_;
  HeldOut held_out_;
  Design design_;
  Vector variances_;  // Of the bulk of each column.
  double total_variance_ = 0;
  std::vector<Objective> objectives_;
  std::unique_ptr<Side> side_;
  std::vector<std::unique_ptr<Newton>> solvers_;
  bool frugal_ = false;
  std::vector<std::map<double, Vector>> frugal_coefs_;  // For each column, by ln z.
};

}  // namespace rmtfast::robust
