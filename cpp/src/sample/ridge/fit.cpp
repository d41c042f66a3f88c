#include "sample/ridge/fit.hpp"

#include <cmath>

#include "linalg/blas.hpp"

namespace rmtfast::sample {

using namespace linalg;

Coefficients coefficients(const RidgeSystem& system, const TrainingSet* set, const Vector& z) {
  const Reduction& r = *system.reduction;
  const Index d = system.rhs.outputs(), m = z.size();
  const Mean &x_mean = r.x_mean, &y_mean = system.rhs.mean;
  const Matrix x = ShiftedFactors(r.T, z).solve(system.rhs.rotated);
  Coefficients fit{r.coefficients(set, x), {}, Vector(m)};
  fit.intercept = y_mean.value.replicate(m, 1) - product(fit.coef.transpose(), x_mean.value);
  for (Index k = 0; k < m; ++k) {
    // After an SVD, the condition number enters whole only through the residual.
    double share = 1;
    if (r.method == Method::orthogonal) {
      const double fitted = std::sqrt(r.spectrum.upper) * fit.coef.middleCols(k * d, d).norm();
      const double residual = std::sqrt(r.training_mse(system.rhs, z[k], x.middleCols(k * d, d)));
      if (residual < fitted) share = residual / fitted;
    }
    fit.rounding[k] = std::max(r.rounding(z[k]), r.epsilon() * r.condition(z[k]) * share);
  }
  return fit;
}

Matrix predict(const RidgeSystem& system, const Data& X, MatrixRef coef) {
  Matrix scores = system.reduction->centred_product(X, coef);
  for (Index j = 0; j < scores.cols(); ++j) {
    scores.col(j).array() += system.rhs.mean.value[j % system.rhs.outputs()];
  }
  return scores;
}

Matrix smoother(const Reduction& r, const TrainingSet& set, const Data& X_new, double z) {
  Matrix points(X_new.cols(), X_new.rows());
  r.read_centred<double>(X_new, {0}, 0, points.transpose());
  Matrix S = r.smoother(set, points, z);
  if (r.intercept) S.colwise() += set.shares();
  return S;
}

TrainingError training_error(const RidgeSystem& system, const Vector& z) {
  constexpr Index block = 16;
  const Reduction& r = *system.reduction;
  const Index d = system.rhs.outputs();
  const double unreached = r.count - r.intercept - r.order();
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
