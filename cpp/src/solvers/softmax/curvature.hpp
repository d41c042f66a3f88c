// One class's block of the Hessian, equation (S4), and the shifts that it gives, equation (S5).
#pragma once

#include "solvers/softmax/problem.hpp"

namespace rmtfast::softmax {

// The most rows that a block takes with their own curvature, unless it takes all.
Index most_heavy_rows(const Problem& problem);

// A_c = level·Σ ωᵢxᵢxᵢᵀ + Σ excessᵢ·xᵢxᵢᵀ + the penalty, with an excess only on the heavy rows.
struct Curvature {
  // The mean xᵢᵀA⁻¹xᵢ, for an A that has this level and no heavy rows; or 0, if it is not known.
  using MeanForm = std::function<double(double level)>;
  // From the class's n residuals. An `exact` block has every row that has weight, and no level.
  Curvature(const Problem& problem, const Vector& weights, const float* residuals, bool exact,
            const MeanForm& mean_form);

  // Fills the class's n shifts, from the heavy rows' xᵢᵀA_c⁻¹xᵢ and 1 − excessᵢ·xᵢᵀA_c⁻¹xᵢ.
  void fill_shifts(const Vector& forms, const Vector& slacks, double rounding,
                   double* shifts) const;

  const Vector& shares;
  Vector slopes;  // n: ωᵢg_ic
  double level = 0;
  IndexVector heavy;  // Ascending.
  Vector excess;      // Of each heavy row.
};

}  // namespace rmtfast::softmax
