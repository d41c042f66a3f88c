// What a reduction gives without a pass over the rows' leverages.
#pragma once

#include "sample/ridge/reduction.hpp"

namespace rmtfast::sample {

struct Coefficients {
  Matrix coef;       // p × d·m
  Vector intercept;  // d·m
  Vector rounding;   // For each z, an estimate of the relative error.
};
// The primal side needs no `problem`.
Coefficients coefficients(const Reduction& reduction, const RidgeProblem* problem, const Vector& z);

// The predictions at the rows of X from `coef`, which is p × d·m.
Matrix predict(const Reduction& reduction, const Data& X, MatrixRef coef);

// See Ridge::smoother.
Matrix smoother(const Reduction& reduction, const RidgeProblem& problem, const Data& X_new,
                double z);

// From traces alone.
struct TrainingError {
  Vector mse;
  Vector uncertainty;  // In the primal, `mse` is a difference, and rounding may move it by this.
  Vector slack;        // n − tr H
};
TrainingError training_error(const Reduction& reduction, const Vector& z);

}  // namespace rmtfast::sample
