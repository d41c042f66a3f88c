// Approximate leave-one-out: one Newton step from the full fit, for every sample or fold at once.
#pragma once

#include "sample/robust/held_out.hpp"
#include "sample/robust/newton.hpp"

namespace rmtfast::robust {

struct Alo {
  Vector scores, kappa, leverage;
  // Leaving out sample i alone adds influence[i]·H⁻¹x̃ᵢ to the coefficients.
  Vector influence;
  VectorOf<bool> doubtful_samples;
  double loss;
  bool doubtful;
  Report refits;
};

// At the solution that `newton` has just found on `side`. Large folds are refitted, after which the
// side may hold another factor.
Alo leave_out(Side& side, const Newton& newton, const HeldOut& held_out, Index max_iterations);

// The share by which the `curvature` at `scores` changes if they all shift by ±shift.
double curvature_change(const Objective& objective, const Vector& scores, const Vector& curvature,
                        double shift);

}  // namespace rmtfast::robust
