// The solver for any convex loss that forms no Hessian. A few folds, each followed along the path,
// choose z. There the fit to all rows is polished, and every fold is refitted from it.
#pragma once

#include <map>

#include "fit/solver.hpp"
#include "solvers/iterative/newton.hpp"

namespace rmtfast::iterative {

class ConvexSolver : public fit::Solver {
 public:
  ConvexSolver(Outline outline, std::unique_ptr<Passes> passes);

  search::Range range() override { return outline_.default_range(); }
  double guessed_z() const override { return outline_.typical_z() / 100; }
  fit::SearchPlan plan() const override;
  // That of a regression of one column takes in every fold, and has rough held-out scores.
  fit::Fits survey(VectorRef z, bool may_stop, Progress* progress) override;
  RobustFit leave_one_out(double z) override;
  // Its held-out scores come from refits already.
  void check(RobustFit&) override {}
  void refit(RobustFit&, const fit::HeldOut&) override {}
  RobustFits coefficients(VectorRef z, const Matrix& start, Progress& progress) override;

 private:
  // The fits without some folds, one above the other, at the last few z.
  struct Trail {
    IndexVector folds;
    std::map<double, Matrix> fits;

    double distance(double z) const;  // To the nearest, in ln z.
    Matrix near(double z) const;
    void keep(double z, Matrix fit);
  };

  Index batch_size() const;
  IndexVector surveyed_folds() const;
  Accuracy accuracy_at(double z, Accuracy usual) const;
  Solved solve_batch(View<double> fits, const IndexVector& folds, double z, Accuracy accuracy);
  Solved solve(Matrix& fits, const IndexVector& folds, double z, Accuracy accuracy);
  Solved follow(Trail& trail, double z, Accuracy accuracy);
  Matrix surveyed_mean(const Matrix& fits) const;
  Solved polish(double z);
  RobustFit figures(double z, MatrixRef fit, const Solved& fitted, const Matrix& held_out) const;

  Outline outline_;
  std::unique_ptr<Passes> passes_;
  Newton<float> in_float_;
  Newton<double> in_double_;
  Trail surveyed_, whole_;
};

// For rows that this process holds. It refers to the problem.
std::unique_ptr<ConvexSolver> convex_solver(const fit::Problem& problem);

}  // namespace rmtfast::iterative
