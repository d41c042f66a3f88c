// The solver for a loss of one score: a Newton solver for each column of targets, on one side.
#pragma once

#include <map>

#include "fit/solver.hpp"
#include "solvers/convex/alo.hpp"

namespace rmtfast::convex {

// It sees the rows centred, if there is an intercept.
class Solver : public fit::Solver {
 public:
  // It refers to the problem.
  explicit Solver(const fit::Problem& problem);

  search::Range range() override;
  double guessed_z() const override;
  fit::SearchPlan plan() const override;
  fit::Fits survey(VectorRef z, bool may_stop, Progress* progress) override;
  RobustFit leave_one_out(double z) override;
  void check(RobustFit& fit) override;
  void refit(RobustFit& fit, const fit::HeldOut& folds) override;
  RobustFits coefficients(VectorRef z, const Matrix& start, Progress& progress) override;

  // See Robust::loo_coefficients. `places` number the kept rows, and −1 is a row of weight zero.
  RobustFits loo_coefficients(double z, const IndexVector& places);
  // Changes the loss, and keeps the last solutions as starts.
  void set_loss(const Loss& loss);

 private:
  Side& side();
  Newton& newton(Index column);
  double null_curvature() const;
  void discount_wild_rows();
  Report approach(Newton& newton, double z, const Vector& start) const;
  Vector resume(Index column, double z);
  // Solves one column at z, from the scores `start` if there are any. The result's second part is
  // the rounding error.
  std::pair<Report, double> solve(Index column, double z, Vector start = {});
  // Columns of Move::coef as columns (β, b) for the problem's X.
  Matrix uncentred(Matrix coefs);
  fit::Fits fit_columns(VectorRef z, bool all_arrays, Progress* progress);
  // From the fit's held-out scores: its loss, its decisions and its error rate. `margin` is the sum
  // of its columns' `trained_margin`.
  void count_errors(RobustFit& fit, const fit::HeldOut& held_out, double margin,
                    bool all_refitted) const;
  // Of the column's last solution. It is 0 where HeldOut::flattened_stretch has no use.
  double trained_margin(Index column);
  Matrix moves_without(Index column, double z, const IndexVector& places, Report& report);

  const fit::Problem& problem_;
  Design design_;
  Vector variances_;  // Of the bulk of each penalised column.
  double total_variance_ = 0;
  std::vector<Objective> objectives_;
  std::unique_ptr<Side> side_;
  // With many scores, one column at a time has a solver, and the others resume from their
  // coefficients, which are kept by ln z.
  std::vector<std::unique_ptr<Newton>> newtons_;
  std::vector<std::map<double, Vector>> solved_;
};

}  // namespace rmtfast::convex
