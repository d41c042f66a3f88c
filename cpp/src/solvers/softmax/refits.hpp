// Real refits without some rows, started from the fit to all of them.
#pragma once

#include "solvers/softmax/newton.hpp"

namespace rmtfast::softmax {

// Moves B to the fit without the rows `left_out`, until the Newton decrement has fallen by the
// factor `reduction`.
Report refit(const Problem& problem, Newton& newton, const IndexVector& left_out, Matrix& B,
             double z, double reduction);

// Fills the n×k scores of each fold's rows under the fit without it.
Report refit_folds(const Problem& problem, Newton& newton, const fit::Folds& folds, const Matrix& B,
                   double z, Matrix& scores);

}  // namespace rmtfast::softmax
