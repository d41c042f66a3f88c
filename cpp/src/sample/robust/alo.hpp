// Approximate leave-one-out: one Newton step from the full fit, for every sample at once.
#pragma once

#include "sample/robust/newton.hpp"

namespace rmtfast::robust {

struct Alo {
  Vector scores, kappa, leverage;
  // Leaving sample i out adds influence[i]·H⁻¹x̃ᵢ to the coefficients.
  Vector influence;
  VectorOf<bool> doubtful_samples;
  double loss;
  bool doubtful;
};

// At the solution that `newton` has just found on `side`.
Alo leave_one_out(Side& side, const Newton& newton);

}  // namespace rmtfast::robust
