// A ridge problem with the cheapest reduction that has so far been accurate enough.
#pragma once

#include <atomic>
#include <optional>

#include "data/row_set.hpp"
#include "fit/held_out.hpp"
#include "solvers/lanczos/ridge_solver.hpp"
#include "solvers/ridge/fit.hpp"
#include "solvers/ridge/leave_out.hpp"

namespace rmtfast::sample {

struct KeptLeverages;

class RidgeSolver {
 public:
  explicit RidgeSolver(TrainingSet set, SharedSystem start = nullptr)
      : set_(std::move(set)), system_(std::move(start)) {}
  const TrainingSet& set() const { return set_; }

  // If there is none yet, `least_z` spares an attempt in floats that would be too coarse for it.
  SharedSystem system(double least_z = HUGE_VAL) const;
  bool is_in_floats() const;
  // The next more accurate system, or null after the SVD.
  SharedSystem improve(const RidgeSystem& rough) const;
  // The first whose conditioning allows every z, or else the best there is.
  SharedSystem system_for(const Vector& z) const;
  // Repeats `attempt`, which returns its rounding estimates, until they are within the tolerance
  // or no better system is left. Returns the last estimates, with those within it set to 0.
  Vector run(const Vector& z, const std::function<Vector(const RidgeSystem&)>& attempt) const;

  // The problem without these rows, which ascend. Its Gram matrix comes from this one's.
  RidgeSolver without(const IndexVector& rows) const;

  // The problem with other targets, on this reduction if it is to be shared.
  RidgeSolver with_targets(Matrix Y, bool share_reduction = true) const;
  Index reductions() const { return *reductions_; }

  // The fit, with `rounding` as `run` leaves it.
  Coefficients coefficients(const Vector& z) const;
  Coefficients coefficients(const Shifts& shifts) const;

  // Visits every row's residual without its fold, or those of `only` some folds. Returns the
  // rounding estimates.
  Vector leave_groups_out(const RidgeSystem& system, const fit::Folds& folds, const Vector& z,
                          const Visitor& visit, const std::vector<Index>* only = nullptr) const;

 private:
  SharedSystem keep(RidgeSystem made) const;

  TrainingSet set_;
  // Swapped atomically. No lock is held during the work, which may call back into the caller.
  mutable SharedSystem system_;
  std::shared_ptr<std::atomic<Index>> reductions_ = std::make_shared<std::atomic<Index>>(0);
  bool borrowed_ = false;  // The reduction's sums are of other targets, so it cannot lose rows.
};

// Whether leaving out so many rows, at m values of z, costs less by a new reduction than by their
// block of the hat matrix.
bool is_refitted(const Reduction& reduction, Index rows, Index m);

// Zeroes the estimates that are within the reduction's tolerance.
Vector beyond_tolerance(const Reduction& reduction, Vector rounding);

// Adds a warning about `what` if any estimate is not 0.
void warn_of_rounding(Report& report, const char* what, const Vector& z, const Vector& rounding);

}  // namespace rmtfast::sample

namespace rmtfast {

struct Ridge::State {
  State(Data X, fit::HeldOut held_out, sample::RidgeSolver solver, SolverMethod method);

  // The iterative solver while it answers, and otherwise null.
  const lanczos::Solver* iterative() const;
  // Its answer to a query, unless the direct solver is to give that.
  template <class Query>
  auto iteratively(Query query) const -> std::optional<decltype(query(*iterative()))> {
    const lanczos::Solver* const asked = iterative();
    if (!asked) return {};
    auto answer = query(*asked);
    if (asked->hands_over(answer.report)) return {};
    return answer;
  }

  Data X;  // Every row.
  fit::HeldOut held_out;
  sample::RidgeSolver solver;  // On the kept rows.
  SolverMethod method;         // As it was asked for.
  std::shared_ptr<const lanczos::Solver> chosen_iterative;
  mutable std::shared_ptr<const sample::KeptLeverages> leverages = {};  // Swapped atomically.
};

}  // namespace rmtfast
