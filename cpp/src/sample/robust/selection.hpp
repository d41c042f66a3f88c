// The search along z for the least ALO loss.
#pragma once

#include "sample/robust/problem.hpp"

namespace rmtfast::robust {

using Fits = std::vector<RobustFit>;  // By descending z.

// Beyond the default grid's first stretch, a z at which rounding or the solver gives out is
// dropped. Within it, so are those at its lower end, and any that does not converge.
Fits fit_default_grid(Problem& problem, const search::Range& range, Progress& progress);

// The best fit within the grid's range, and its edge. `work` is the cost of a factorisation.
// A `thorough` search also looks between the points that are not the grid's best.
std::pair<RobustFit, GridEdge> best_fit(Problem& problem, const Fits& fits, double work,
                                        bool thorough);

}  // namespace rmtfast::robust
