#pragma once

#include "rmtfast/loss.hpp"

namespace rmtfast::convex {

// The score of the fit with an intercept alone to a class that has this share of the weight.
double constant_score(const Loss& loss, double share);

}  // namespace rmtfast::convex
