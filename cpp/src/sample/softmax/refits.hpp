// Real refits without some rows, started from the fit to all of them.
#pragma once

#include "data/folds.hpp"
#include "sample/softmax/newton.hpp"

namespace rmtfast::softmax {

constexpr Index kFolds = 20;

// Moves B to the fit without the rows `left_out`, until the Newton decrement has fallen by the
// factor `reduction`.
Report refit(const Problem& problem, Newton& newton, const IndexVector& left_out, Matrix& B,
             double z, double reduction);

// The folds of the problem's groups and gap, or none if it has neither. Where they are too many to
// refit one by one, neighbours are merged.
std::vector<sample::Fold> refitted_folds(const Problem& problem);

// Each row's weight in the held-out loss: none if its class leaves the fit altogether with it.
Vector votes_of(const Problem& problem, const std::vector<sample::Fold>& folds);

// Fills the n×k shifts from the scores of B to those of the refits.
Report refit_folds(const Problem& problem, Newton& newton, const std::vector<sample::Fold>& folds,
                   const Matrix& B, double z, Matrix& shifts);

}  // namespace rmtfast::softmax
