// The one walk along z, whatever the solver.
#pragma once

#include "fit/solver.hpp"

namespace rmtfast::fit {

// See robust_path.
RobustPath trace_path(const Problem& problem, Solver& solver, VectorRef z);

// See Robust::leave_one_out and Robust::fits.
RobustFit fit_at(const Problem& problem, Solver& solver, double z);
RobustFits fits_at(const Problem& problem, Solver& solver, VectorRef z, MatrixRef start);

}  // namespace rmtfast::fit
