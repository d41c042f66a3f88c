#include "solvers/ridge/fit.hpp"

#include <cmath>

#include "linalg/blas.hpp"

namespace rmtfast::sample {

using namespace linalg;

Coefficients coefficients(const RidgeSystem& system, const TrainingSet* set, const Shifts& shifts) {
  const Reduction& r = *system.reduction;
  Solved solved = r.solve(set, system.rhs, shifts);
  Vector intercept =
      system.rhs.mean.value.replicate(solved.values.cols() / system.rhs.outputs(), 1) -
      product(solved.values.transpose(), r.x_mean.value);
  return {std::move(solved.values), std::move(intercept), std::move(solved.rounding)};
}

Coefficients coefficients(const RidgeSystem& system, const TrainingSet* set, const Vector& z) {
  return coefficients(system, set, Shifts{z, system.rhs.outputs()});
}

Matrix predict(const RidgeSystem& system, const Data& X, MatrixRef coef) {
  Matrix scores = system.reduction->centred_product(X, coef);
  for (Index j = 0; j < scores.cols(); ++j) {
    scores.col(j).array() += system.rhs.mean.value[j % system.rhs.outputs()];
  }
  return scores;
}

Solved smoother(const Reduction& r, const TrainingSet& set, const Data& X_new, double z) {
  Solved S = r.smoother(set, centred_points(r, X_new), z);
  if (r.intercept) S.values.colwise() += set.shares();
  return S;
}

TrainingError training_error(const RidgeSystem& system, const Vector& z) {
  constexpr Index block = 16;
  const Reduction& r = *system.reduction;
  const Index d = system.rhs.outputs();
  const double unreached = r.count - r.intercept - r.unpenalised.cols() - r.order();
  TrainingError error{Vector(z.size()), Vector(z.size()), Vector(z.size())};
  for (Index first = 0; first < z.size(); first += block) {
    const Vector part = z.segment(first, std::min(block, z.size() - first));
    const ShiftedFactors factors(r.T, part);
    const Matrix x = factors.solve(system.rhs.rotated);
    const Vector traces = factors.traces();
    for (Index k = 0; k < part.size(); ++k) {
      error.mse[first + k] = r.training_mse(system.rhs, part[k], x.middleCols(k * d, d));
      const double terms = system.rhs.variance() + system.rhs.cancelled +
                           r.noise() * x.middleCols(k * d, d).squaredNorm();
      error.uncertainty[first + k] = r.epsilon() * terms;
      error.slack[first + k] = std::max(1e-300, unreached + part[k] * traces[k]);
    }
    checkpoint();
  }
  return error;
}

}  // namespace rmtfast::sample
