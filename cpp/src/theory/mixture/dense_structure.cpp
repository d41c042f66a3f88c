#include "theory/mixture/dense_structure.hpp"

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "linalg/lapack.hpp"
#include "theory/mixture/covariance.hpp"

namespace rmtfast::theory {

Dense::Dense(Matrix means, MatrixRef covariances, std::vector<Matrix> roots)
    : covariances_(covariances), roots_(std::move(roots)) {
  means_ = std::move(means);
  traces_.resize(classes());
  for (Index a = 0; a < classes(); ++a) traces_[a] = covariance(a).trace();
}

void Dense::require_workspace(Index matrices) const {
  const double bytes = 8.0 * dimension() * dimension() * matrices;
  if (bytes > 64e6)
    require_memory(bytes, join("the theory of a dense mixture at p = ", dimension()));
}

Matrix Dense::apply(Index a, MatrixRef V) const { return linalg::product(covariance(a), V); }

void Dense::apply_root(Index a, View<double> V) const {
  linalg::trmm(linalg::Triangle::lower, root(a), V);
}

Vector Dense::eigenvalues(const Vector& w) const {
  Matrix sum = Matrix::Zero(dimension(), dimension());
  combine(w, 0.0, sum);
  return linalg::symmetric_eigen(sum, false);
}

double Dense::phase(const VectorOf<Complex>& w, Complex z) const {
  MatrixOf<Complex> sum(dimension(), dimension());
  combine(w, z, sum);
  return linalg::symmetric_phase(sum);
}

Index Dense::rank(const std::vector<bool>& chosen, bool with_means) const {
  // Each term is brought to unit size, so that none hides another.
  Matrix sum = Matrix::Zero(dimension(), dimension());
  for (Index a = 0; a < classes(); ++a) {
    if (!chosen[a]) continue;
    if (traces_[a] > 0) sum += covariance(a) / traces_[a];
    const double length = with_means ? means_.col(a).squaredNorm() : 0;
    if (length > 0) linalg::syrk(1 / length, means_.col(a), 1.0, sum);
  }
  return equilibrated_factor(sum).cols();
}

double Dense::round_off() const { return kEpsilon; }
double Dense::flops() const { return (classes() + 1) * std::pow(dimension(), 3); }

}  // namespace rmtfast::theory
