// Passes over the rows, each for all classes at once. Coordinates B are d×k. They multiply in T.
#pragma once

#include "solvers/softmax/problem.hpp"

namespace rmtfast::softmax {

// The weighted loss without the penalty, split as to_residuals does, and its gradient.
struct Slope {
  Vector losses;
  Matrix gradient;
};

// Also fills the n×k residuals.
template <class T>
Slope slope_at(const Problem& problem, const Vector& weights, const Matrix& B,
               MatrixOf<float>& residuals);

// The Hessian of that loss, times V.
template <class T>
Matrix hessian_times(const Problem& problem, const Vector& weights,
                     const MatrixOf<float>& residuals, const Matrix& V);

// lower(Σ ωᵢxᵢxᵢᵀ)
template <class T>
Matrix feature_gram(const Problem& problem);

// The scores of the listed rows in double, and of all rows added to `sum`.
Matrix scores_of(const Problem& problem, const IndexVector& rows, const Matrix& B);
template <class T>
void add_scores(const Problem& problem, const Matrix& B, Matrix& sum);

}  // namespace rmtfast::softmax
