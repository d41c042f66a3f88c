// What the path driver needs of a solver for a fit::Problem, and which solver a problem gets.
#pragma once

#include <optional>

#include "base/parallel.hpp"
#include "fit/problem.hpp"
#include "search/grid.hpp"

namespace rmtfast::fit {

using Fits = std::vector<RobustFit>;  // By descending z.

// How a solver wants the minimum to be sought.
struct SearchPlan {
  // In ln z. At 0, trials are too costly, and the grid's points are interpolated.
  double tolerance = 0;
  // The held-out loss jumps as samples cross the loss's kinks.
  bool jagged = false;
  // If finite, a z that shrinks no column, down to which the default grid may have to follow.
  double negligible_z = HUGE_VAL;
  // A survey holds out only some rows. Its figures compare with each other, but not with a full
  // fit's.
  bool surveys_few_folds = false;
};

// Its fits are of the problem's own rows and columns, and have no warnings: the driver publishes
// them. It starts each z from those that it has seen, so it serves one thread at a time.
class Solver {
 public:
  virtual ~Solver() = default;

  // The default grid.
  virtual search::Range range() = 0;
  // A z at which the fit follows the data closely, for when held-out scores cannot choose one.
  virtual double guessed_z() const = 0;
  virtual SearchPlan plan() const = 0;

  // Fits that are accurate enough to choose among the descending z. If `may_stop`, they may end at
  // the first that is not sound. Each advances `progress`, unless that is null, by its d columns.
  virtual Fits survey(VectorRef z, bool may_stop, Progress* progress) = 0;
  // The fit to full accuracy, with its n×d arrays. A surveyed fit that has them is as good.
  virtual RobustFit leave_one_out(double z) = 0;
  // Checks such a fit, the last that was made, by a few real refits, and marks it doubtful if they
  // contradict it.
  virtual void check(RobustFit& fit) = 0;
  // Replaces its held-out scores by those of real refits without each of these folds.
  virtual void refit(RobustFit& fit, const HeldOut& folds) = 0;

  // B above b at each of the descending z, with no leave-one-out. `start` is empty, or the same
  // near the first z.
  virtual RobustFits coefficients(VectorRef z, const Matrix& start, Progress& progress) = 0;
};

// Whether the solver converged, and rounding does not show.
bool is_sound(const RobustFit& fit);
// Warns of the first fit, by descending z, whose rounding error is not tolerable.
void warn_of_rounding(Report& report, double z, double error);

enum class SolverKind {
  by_column,  // A Newton solver for each column, on one shared factorisation.
  together,   // All classes in each pass over X.
  iterative   // Products with X alone, and real folds.
};
SolverKind choose_solver(const Problem& problem);
// The direct solver that takes over if an iterative solve does not converge: under the automatic
// method, and where it fits in memory and takes no more than about an hour.
std::optional<SolverKind> fallback_solver(const Problem& problem);

}  // namespace rmtfast::fit
