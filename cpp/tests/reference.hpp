// Textbook linear algebra in plain loops, which shares nothing with the library, and comparisons.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <initializer_list>
#include <stdexcept>

#include "rmtfast/types.hpp"

namespace rmtfast::test {

// Each call draws afresh. Every test starts from the same seed.
Matrix gaussian(Index rows, Index cols);
// Well conditioned.
Matrix positive_definite(Index order);
Vector vector_of(std::initializer_list<double> values);
IndexVector indices(std::initializer_list<Index> values);
// 0, 1, …, period − 1, 0, 1, …
IndexVector cycle(Index size, Index period);
Matrix identity(Index order);
// An Eigen matrix of any real view.
Matrix copy_of(MatrixRef A);
Matrix copy_of(View<const float> A);

Matrix times(MatrixRef A, MatrixRef B);
// a·A + b·B
Matrix combine(double a, MatrixRef A, double b, MatrixRef B);
// A⁻¹ by Gauss-Jordan elimination, and log |det A| if asked.
Matrix inverse(MatrixRef A, double* logdet = nullptr);
// (XᵀX/n + zI)⁻¹
Matrix resolvent_of(MatrixRef X, double z, double n);

struct Fit {
  Matrix coef, intercept;  // p×d, 1×d
  Matrix predict(MatrixRef X) const;
};
// Minimises Σ wᵢ‖yᵢ − b − βᵀxᵢ‖² + penalty·‖β‖² by the normal equations.
Fit normal_equations(MatrixRef X, MatrixRef Y, const Vector& w, double penalty, bool intercept);

// Equal shapes, and no entry further off than `tolerance` times the largest expected one, or 1.
testing::AssertionResult close(MatrixRef actual, MatrixRef expected, double tolerance = 1e-10);

}  // namespace rmtfast::test
