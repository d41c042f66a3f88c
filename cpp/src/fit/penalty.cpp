#include "fit/penalty.hpp"

#include "base/checks.hpp"
#include "data/columns.hpp"
#include "data/scatter.hpp"
#include "linalg/lapack.hpp"

namespace rmtfast::fit {

Penalty::Penalty(const Vector& factors, Index columns) : columns_(columns) {
  if (factors.size() == 0) return;
  require(factors.size() == columns, "penalty_factors must have one value for each of the ",
          columns, " columns of X, but has ", factors.size());
  require_finite("penalty_factors", factors);
  for (Index j = 0; j < columns; ++j) {
    require(factors[j] >= 0, "penalty_factors must not be negative, but penalty_factors[", j,
            "] is ", factors[j]);
  }
  require(factors.maxCoeff() > 0, "penalty_factors must hold a positive value, but all are 0");
  free_ = sample::rows_by_label((factors.array() == 0).cast<Index>())[true];
  roots_ = (factors.array() > 0).select(factors.cwiseSqrt(), 1);
}

Vector Penalty::indicator() const {
  Vector penalised = Vector::Ones(columns_);
  for (const Index j : free_) penalised[j] = 0;
  return penalised;
}

Data Penalty::scaled(const Data& X) const {
  return roots_.size() ? standardised(X, Vector::Zero(columns_), roots_) : X;
}

void Penalty::to_given_columns(Matrix& coefficients) const {
  if (roots_.size()) coefficients.topRows(columns_).array().colwise() /= roots_.array();
}

void Penalty::to_scaled_columns(Matrix& coefficients) const {
  if (roots_.size()) coefficients.topRows(columns_).array().colwise() *= roots_.array();
}

Penalty::Basis Penalty::free_basis(const sample::TrainingSet& set) const {
  // A free column must keep this share of its norm beside the earlier ones.
  constexpr double kIndependentShare = 1e-7;
  const Index k = free_.size();
  require(set.rows() > k + set.intercept, "penalty_factors leaves ", k,
          " columns unpenalised, so a fit needs more than ", k + set.intercept,
          " rows of positive weight, but has ", set.rows());
  Matrix Z = read_columns(Design{set.X}, free_);
  if (k == 0) return {Z, {}};
  if (!Z.allFinite()) require_finite_data("X", set.X);
  const Vector roots = set.shares().cwiseSqrt();
  const Vector mean = sample::centre_and_weigh<double>(Z, roots.data(), set.intercept).value;
  Basis basis{Z, {}};
  linalg::orthonormalise(basis.Q);
  basis.R = linalg::product(basis.Q.transpose(), Z);
  for (Index j = 0; j < k; ++j) {
    const double norm = Z.col(j).norm();
    require(basis.R(j, j) > kIndependentShare * norm && norm > 1e-14 * std::abs(mean[j]),
            "penalty_factors must be 0 only on columns that are independent of each other",
            set.intercept ? " and of the intercept" : "", " in the rows of each fit, but column ",
            free_[j], " is not: drop it, or give it a factor");
  }
  return basis;
}

}  // namespace rmtfast::fit
