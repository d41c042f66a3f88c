// A ridge problem with the cheapest reduction that has so far been accurate enough.
#pragma once

#include <string>

#include "sample/ridge/fit.hpp"
#include "sample/ridge/leave_out.hpp"
#include "data/row_set.hpp"

namespace rmtfast::sample {

using SharedReduction = std::shared_ptr<const Reduction>;

class RidgeSolver {
 public:
  explicit RidgeSolver(RidgeProblem problem, SharedReduction start = nullptr)
      : problem_(std::move(problem)), reduction_(std::move(start)) {}
  const RidgeProblem& problem() const { return problem_; }

  SharedReduction reduction() const;
  // The next more accurate reduction, or null after the SVD.
  SharedReduction improve(const Reduction& rough) const;
  // The first whose conditioning allows every z, or else the best there is.
  SharedReduction reduction_for(const Vector& z) const;
  // Repeats `attempt`, which returns its rounding estimates, until they are within the tolerance
  // or no better reduction is left. Returns the last estimates, with those within it set to 0.
  Vector run(const Vector& z, const std::function<Vector(const Reduction&)>& attempt) const;

  // The problem without these rows, which ascend. Its Gram matrix comes from this one's.
  RidgeSolver without(const IndexVector& rows) const;

  // The fit, with `rounding` as `run` leaves it.
  Coefficients coefficients(const Vector& z) const;

  // Visits every row's residual without its group. Returns the rounding estimates.
  Vector leave_groups_out(const Reduction& reduction, const Groups& groups, const Vector& z,
                          const Visitor& visit) const;

 private:
  RidgeProblem problem_;
  // Swapped atomically. No lock is held during the work, which may call back into the caller.
  mutable SharedReduction reduction_;
};

// Zeroes the estimates that are within the reduction's tolerance.
Vector beyond_tolerance(const Reduction& reduction, Vector rounding);

// Adds a warning about `what` if any estimate is not 0.
void warn_of_rounding(Report& report, const char* what, const Vector& z, const Vector& rounding);

}  // namespace rmtfast::sample

namespace rmtfast {

struct Ridge::State {
  Data X;                      // Every row.
  IndexVector kept, dropped;   // The rows of positive and zero weight; both empty if none is zero.
  sample::RidgeSolver solver;  // On the kept rows.
  sample::Groups groups;       // Of the kept rows. None for leave-one-out.

  Index original_row(Index row) const { return dropped.size() ? kept[row] : row; }
};

}  // namespace rmtfast
