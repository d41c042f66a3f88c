// The solver that fits all classes together: the softmax, or a large logistic one against the rest.
#pragma once

#include "fit/solver.hpp"
#include "solvers/softmax/continuation.hpp"

namespace rmtfast::softmax {

class Solver : public fit::Solver {
 public:
  // It refers to the problem.
  explicit Solver(const fit::Problem& problem);

  search::Range range() override { return problem_.default_range(); }
  // The fit is then confident of its own rows.
  double guessed_z() const override { return problem_.typical_z() / 100; }
  fit::SearchPlan plan() const override;
  fit::Fits survey(VectorRef z, bool may_stop, Progress* progress) override;
  RobustFit leave_one_out(double z) override;
  void check(RobustFit& fit) override;
  void refit(RobustFit& fit, const fit::HeldOut& folds) override;
  RobustFits coefficients(VectorRef z, const Matrix& start, Progress& progress) override;

 private:
  RobustFit fit_at(double z, Tolerance tolerance);
  // From the fit's held-out scores, which one step gave with this factor c: the rest of its
  // figures.
  void count_steps(RobustFit& fit, double factor) const;
  void count_errors(RobustFit& fit, const fit::HeldOut& held_out,
                    const fit::InterceptShift& shift) const;
  double stretch(const RobustFit& fit) const;

  Problem problem_;
  Newton newton_;
  Continuation fits_;
  std::optional<fit::HeldOut> folds_;  // With groups or a gap, every z is refitted.
};

}  // namespace rmtfast::softmax
