// One Newton step from the full fit to the fit without a fold's rows R. With Q = X̃_R H⁻¹ X̃_Rᵀ, and
// g = wℓ′ and D = wℓ″ on R, their scores shift by Q(I − DQ)⁻¹g.
#pragma once

#include "fit/folds.hpp"
#include "solvers/convex/side.hpp"

namespace rmtfast::convex {

// Each row has the values of the fold that scores it.
struct Steps {
  Vector shift;
  Vector energy;              // gᵀ·shift over R, which bounds Σ Dⱼδⱼ² over the other rows.
  VectorOf<bool> unresolved;  // Rounding hides the step.
};

// Overwrites the scored rows of `folds` in `steps`, which comes with each row's step on its own.
// `side` is factorised at the solution, where it gave `leverage`.
void take_block_steps(Side& side, const std::vector<fit::Fold>& folds, const Vector& slope,
                      const Vector& curvature, const Leverage& leverage, Steps& steps);

}  // namespace rmtfast::convex
