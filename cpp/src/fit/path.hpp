// The one walk along z, whatever the solver.
#pragma once

#include "fit/solver.hpp"

namespace rmtfast::fit {

// What the walk needs to know of a problem, whose rows may lie elsewhere.
struct Subject {
  Index rows, outputs;
  bool has_many_scores, can_choose_z;
  // For a solver whose held-out scores may be in doubt.
  std::function<HeldOut()> refitted_folds;
};
// Its fits are the solver's own.
RobustPath trace_path(const Subject& subject, Solver& solver, VectorRef z);
// See robust_path.
RobustPath trace_path(const Problem& problem, Solver& solver, VectorRef z);

// See Robust::leave_one_out and Robust::fits.
RobustFit fit_at(const Problem& problem, Solver& solver, double z);
RobustFits fits_at(const Problem& problem, Solver& solver, VectorRef z, MatrixRef start);

}  // namespace rmtfast::fit
