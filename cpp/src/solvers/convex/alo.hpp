// Approximate leave-one-out: one Newton step from the full fit, for every sample or fold at once.
#pragma once

#include "fit/held_out.hpp"
#include "solvers/convex/newton.hpp"

namespace rmtfast::convex {

struct Alo {
  Vector scores, kappa, leverage;
  // Leaving out sample i alone adds influence[i]·H⁻¹x̃ᵢ to the coefficients.
  Vector influence;
  VectorOf<bool> doubtful_samples;
  bool doubtful;
  Report refits;
};

// At the solution that `newton` has just found on `side`. Large folds are refitted, after which the
// side may hold another factor.
Alo leave_out(Side& side, const Newton& newton, const fit::HeldOut& held_out, Index max_iterations);

// Whether the fold is one of so few that it is refitted, rather than reached in one step.
bool is_refitted(const fit::HeldOut& held_out, const fit::Fold& fold);

// The share by which the `curvature` at `scores` changes if they all shift by ±shift.
double curvature_change(const Objective& objective, const Vector& scores, const Vector& curvature,
                        double shift);

}  // namespace rmtfast::convex
