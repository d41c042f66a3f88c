// T = V diag(λ) Vᵀ, by divide and conquer.
#pragma once

#include "linalg/tridiagonal.hpp"

namespace rmtfast::linalg {

// Returns the ascending λ, and sets `vectors` to V.
Vector tridiagonal_eigen(Tridiagonal T, Matrix& vectors);

}  // namespace rmtfast::linalg
