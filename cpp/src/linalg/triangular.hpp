// Products of lower triangular matrices, in place, at a third of p³ each. Only the lower triangle
// of a square argument, which must be column-major, is read or written.
#pragma once

#include "rmtfast/types.hpp"

namespace rmtfast::linalg {

// F = XF
void multiply_triangles(MatrixRef X, View<double> F);

// T = TTᵀ
void outer_square(View<double> T);

// V = TV and V = TᵀV, for a column-major V.
void apply_triangle(MatrixRef T, View<double> V);
void apply_transposed_triangle(MatrixRef T, View<double> V);

// Entry (a, b) is tr A_a B_b, for symmetric matrices.
Matrix traces_of_products(const std::vector<MatrixRef>& A, const std::vector<MatrixRef>& B);

}  // namespace rmtfast::linalg
