// Products of lower triangular matrices, in place, at a third of p³ each. Only the lower triangle
// of a column-major argument is read or written.
#pragma once

#include "rmtfast/types.hpp"

namespace rmtfast::theory {

// A = L⁻¹, where A = LLᵀ. False if A is not positive definite.
[[nodiscard]] bool invert_cholesky_factor(View<double> A);

// F = XF
void multiply_triangles(MatrixRef X, View<double> F);

// T = TTᵀ
void outer_square(View<double> T);

// T = TᵀT
void inner_square(View<double> T);

}  // namespace rmtfast::theory
