#pragma once

#include "rmtfast/loss.hpp"

namespace rmtfast::convex {

// The score of the fit with an intercept alone to targets of which `share` are +1, and the others
// −1.
double constant_score(const Loss& loss, double share);

}  // namespace rmtfast::convex
