#include "theory/mixture/covariance.hpp"

#include <utility>

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "linalg/lapack.hpp"

namespace rmtfast::theory {
namespace {

// A lower triangular L with LLᵀ = FFᵀ, from the QR factorisation of Fᵀ.
Matrix triangularise(const Matrix& F) {
  Matrix R = Matrix::Zero(F.rows(), F.rows()), rows = F.transpose();
  linalg::append_rows_to_qr(R, rows);
  return R.transpose();
}

Matrix root_of(const Eigenbasis& basis) {
  return basis.vectors * basis.values.cwiseSqrt().asDiagonal();
}

}  // namespace

void symmetrise(const std::string& name, View<double> S, double round_off) {
  require_finite(name.c_str(), S);
  const double allowed = round_off * S.eigen().cwiseAbs().maxCoeff();
  for (Index i = 0; i < S.rows(); ++i) {
    for (Index j = i + 1; j < S.rows(); ++j) {
      const double gap = S(i, j) - S(j, i);
      if (gap == 0) continue;
      require(std::abs(gap) <= allowed, name, " must be symmetric, but its entry [", i, ", ", j,
              "] is ", S(i, j), " and differs from [", j, ", ", i, "] by ", gap);
      S(i, j) = S(j, i) += gap / 2;
    }
  }
}

Eigenbasis semidefinite_eigenbasis(const std::string& name, View<double> S, double round_off) {
  const Index p = S.rows();
  Eigenbasis basis{{}, S.eigen()};
  basis.values = linalg::symmetric_eigen(basis.vectors, true);
  const double least = basis.values[0], largest = basis.values[p - 1];
  require(least >= -round_off * largest, name,
          " must be positive semidefinite, but its eigenvalues run from ", least, " to ", largest);
  // What a factorisation of order p cannot tell from zero.
  const double floor = 8 * kEpsilon * std::sqrt(static_cast<double>(p)) * largest;
  double dropped = 0;
  for (double& value : basis.values) {
    if (value <= floor) dropped = std::max(dropped, std::exchange(value, 0));
  }
  basis.round_off = kEpsilon;
  if (largest > 0) basis.round_off += (2 * kEpsilon * largest + dropped) / basis.values.sum();
  if (least < -floor) {
    linalg::syrk(1.0, root_of(basis), 0.0, S);
    linalg::mirror_lower(S);
  }
  return basis;
}

Matrix equilibrated_factor(MatrixRef S) {
  const Vector spread = S.eigen().diagonal().cwiseMax(0).cwiseSqrt();
  const Vector inverse = spread.unaryExpr([](double s) { return s > 0 ? 1 / s : 0; });
  return spread.asDiagonal() *
         linalg::semidefinite_factor(inverse.asDiagonal() * S.eigen() * inverse.asDiagonal());
}

Matrix triangular_root(const std::string& name, View<double> S, double round_off) {
  const Index p = S.rows();
  // A pivot that is mere round-off would give variance to a direction that has none.
  Matrix work = S.eigen();
  if (linalg::cholesky(work) &&
      (work.diagonal().array().square() > 1e-9 * S.eigen().diagonal().array()).all()) {
    work.triangularView<Eigen::StrictlyUpper>().setZero();
    return work;
  }
  const Matrix F = equilibrated_factor(S);
  work = S.eigen();
  linalg::gemm(-1.0, F, F.transpose(), 1.0, work);
  const double allowed = 4 * static_cast<double>(p) * kEpsilon * S.eigen().diagonal().maxCoeff();
  if ((work.array().abs() <= allowed).all()) return triangularise(F);
  return triangularise(root_of(semidefinite_eigenbasis(name, S, round_off)));
}

}  // namespace rmtfast::theory
