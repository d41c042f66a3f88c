// Real refits without some rows, started from the fit to all of them.
#pragma once

#include "data/folds.hpp"
#include "sample/softmax/newton.hpp"

namespace rmtfast::softmax {

// The folds of the problem's groups and gap, or none if it has neither. Where they are too many to
// refit one by one, neighbours are merged.
std::vector<sample::Fold> refitted_folds(const Problem& problem);

// Each row's weight in the held-out loss: none if its class leaves the fit altogether with it.
Vector votes_of(const Problem& problem, const std::vector<sample::Fold>& folds);

// Fills the n×k shifts from the scores of B to those of the refits.
Report refit_folds(const Problem& problem, Newton& newton, const std::vector<sample::Fold>& folds,
                   const Matrix& B, double z, Matrix& shifts);

// Of the factor c, for blocks.
constexpr double kLeastFactor = 0.5, kUsualFactor = 1.03, kGreatestFactor = 1.5;

// What a few refits say of the ALO shifts.
struct Check {
  double factor = 1;
  // Mean losses over the rows that were left out.
  double alo_loss = 0, refitted_loss = 0;
  Index rows = 0;
  bool disagrees = false;
};

// The factor stays 1 unless `calibrate` is set.
Check check_by_refits(const Problem& problem, Newton& newton, const Vector& votes, const Matrix& B,
                      double z, const Matrix& shifts, bool calibrate);

}  // namespace rmtfast::softmax
