// Ridge with no Gram matrix, and the choice between it and the direct solver.
#pragma once

#include <atomic>

#include "fit/held_out.hpp"
#include "rmtfast/ridge.hpp"

namespace rmtfast::lanczos {

// Rows are the kept ones, and z is the caller's. A query that cannot be answered to its accuracy
// gives NaN, with a report that has not converged and says why.
class Solver {
 public:
  // Null if the direct solver is to run.
  static std::shared_ptr<const Solver> chosen(SolverMethod method, const sample::TrainingSet& set,
                                              const fit::HeldOut& rules);
  Solver(const sample::TrainingSet& set, const fit::HeldOut& rules, Index most_steps,
         bool may_hand_over);
  ~Solver();

  // Those that were given, with groups united into as many folds as are worth refitting.
  const fit::HeldOut& rules() const;

  // An empty z stands for the default grid.
  RidgeCurve path(const Vector& z) const;
  // Every output at every z; or, if `each`, output c at z[c].
  RidgeFit fit(const Vector& z, bool each) const;
  // It has no leverages.
  LeaveOneOut leave_one_out(const Vector& z) const;

  // Whether the direct solver is to answer in place of a query with this report, and from then on.
  bool hands_over(const Report& report) const;
  bool has_handed_over() const { return handed_over_; }

  struct State;

 private:
  std::unique_ptr<State> state_;
  bool may_hand_over_;
  mutable std::atomic<bool> handed_over_{false};
};

}  // namespace rmtfast::lanczos
