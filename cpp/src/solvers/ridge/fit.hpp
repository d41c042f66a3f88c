// What a reduction gives without a pass over the rows' leverages.
#pragma once

#include "solvers/ridge/reduction.hpp"

namespace rmtfast::sample {

struct Coefficients {
  Matrix coef;       // p × d·m
  Vector intercept;  // d·m
  Vector rounding;   // For each z, an estimate of the relative error.
};
// The primal side needs no `set`.
Coefficients coefficients(const RidgeSystem& system, const TrainingSet* set, const Vector& z);
Coefficients coefficients(const RidgeSystem& system, const TrainingSet* set, const Shifts& shifts);

// The predictions at the rows of X from `coef`, which is p × d·m.
Matrix predict(const RidgeSystem& system, const Data& X, MatrixRef coef);

// See Ridge::smoother.
Solved smoother(const Reduction& reduction, const TrainingSet& set, const Data& X_new, double z);

// From traces alone.
struct TrainingError {
  Vector mse;
  Vector uncertainty;  // In the primal, `mse` is a difference, and rounding may move it by this.
  Vector slack;        // n − tr H
};
TrainingError training_error(const RidgeSystem& system, const Vector& z);

}  // namespace rmtfast::sample
