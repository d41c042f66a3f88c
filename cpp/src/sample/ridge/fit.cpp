#include "sample/ridge/fit.hpp"

#include <cmath>

#include "linalg/blas.hpp"
#include "data/design.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

Vector shares_of(const Reduction& r, const RidgeProblem& problem) {
  return (problem.weights.size() ? problem.weights : Vector::Ones(problem.rows())) / r.sums->weight;
}

// (X − x̄)B
Matrix centred_product(const Reduction& r, const Data& X, MatrixRef B) {
  if (!r.intercept) return multiply(Design{X}, B);
  const Mean& mean = r.sums->x_mean;
  Matrix result = multiply(Design{X, mean.value}, B);
  result.rowwise() -= product(mean.remainder.transpose(), B).row(0);
  return result;
}

// The training MSE from x = (T + zI)⁻¹·rhs.
double training_mse(const Reduction& r, double z, const Eigen::Ref<const Matrix>& x) {
  if (r.dual) return (z * x).squaredNorm();
  return std::max(0.0, r.y_variance() - x.cwiseProduct(r.rhs + z * x).sum());
}

}  // namespace

Coefficients coefficients(const Reduction& r, const RidgeProblem* problem, const Vector& z) {
  const Index d = r.rhs.cols(), m = z.size();
  const Mean &x_mean = r.sums->x_mean, &y_mean = r.sums->y_mean;
  const Matrix x = ShiftedFactors(r.T, z).solve(r.rhs);
  Coefficients fit{r.from_basis(x), {}, Vector(m)};
  if (r.dual) {
    const Design A{problem->X, r.intercept ? x_mean.value : Vector(),
                   shares_of(r, *problem).cwiseSqrt()};
    fit.coef = multiply_transposed(A, fit.coef);
  }
  fit.intercept = y_mean.value.replicate(m, 1) - product(fit.coef.transpose(), x_mean.value);
  for (Index k = 0; k < m; ++k) {
    // After an SVD, the condition number enters whole only through the residual.
    double share = 1;
    if (r.method == Method::orthogonal) {
      const double fitted = std::sqrt(r.spectrum.upper) * fit.coef.middleCols(k * d, d).norm();
      const double residual = std::sqrt(training_mse(r, z[k], x.middleCols(k * d, d)));
      if (residual < fitted) share = residual / fitted;
    }
    fit.rounding[k] = std::max(r.rounding(z[k]), r.epsilon() * r.condition(z[k]) * share);
  }
  return fit;
}

Matrix predict(const Reduction& r, const Data& X, MatrixRef coef) {
  Matrix scores = centred_product(r, X, coef);
  for (Index j = 0; j < scores.cols(); ++j) {
    scores.col(j).array() += r.sums->y_mean.value[j % r.rhs.cols()];
  }
  return scores;
}

Matrix smoother(const Reduction& r, const RidgeProblem& problem, const Data& X_new, double z) {
  Matrix points(X_new.cols(), X_new.rows());
  r.read_centred<double>(X_new, {0}, 0, points.transpose());
  const Vector shares = shares_of(r, problem), roots = shares.cwiseSqrt();
  const ShiftedFactors factors(r.T, Vector::Constant(1, z));
  const auto resolve = [&](const Matrix& B) { return r.from_basis(factors.solve(r.to_basis(B))); };
  Matrix S;
  if (r.dual) {
    S = roots.asDiagonal() * resolve(roots.asDiagonal() * centred_product(r, problem.X, points));
  } else {
    S = shares.asDiagonal() * centred_product(r, problem.X, resolve(points));
  }
  if (r.intercept) S.colwise() += shares;
  return S;
}

TrainingError training_error(const Reduction& r, const Vector& z) {
  constexpr Index block = 16;
  const Index d = r.rhs.cols();
  const double unreached = r.sums->count - r.intercept - r.order();
  TrainingError error{Vector(z.size()), Vector(z.size()), Vector(z.size())};
  for (Index first = 0; first < z.size(); first += block) {
    const Vector part = z.segment(first, std::min(block, z.size() - first));
    const ShiftedFactors factors(r.T, part);
    const Matrix x = factors.solve(r.rhs);
    const Vector traces = factors.traces();
    for (Index k = 0; k < part.size(); ++k) {
      error.mse[first + k] = training_mse(r, part[k], x.middleCols(k * d, d));
      const double terms = r.y_variance() + r.sums->cancelled_squares / r.sums->weight +
                           r.noise() * x.middleCols(k * d, d).squaredNorm();
      error.uncertainty[first + k] = r.epsilon() * terms;
      error.slack[first + k] = std::max(1e-300, unreached + part[k] * traces[k]);
    }
    checkpoint();
  }
  return error;
}

}  // namespace rmtfast::sample
