#include "theory/robust/head_judge.hpp"

#include <cmath>
#include <limits>

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "linalg/blas.hpp"
#include "theory/mixture/structure.hpp"

namespace rmtfast {
namespace theory {

using linalg::product;

HeadJudge::HeadJudge(const Mixture& mixture, const ScoreLaws& laws, const Targets& targets)
    : structure_(mixture.structure()),
      laws_(laws),
      linear_(std::get_if<LinearTargets>(&targets)),
      shares_(mixture.shares()),
      true_mean_(Vector::Zero(mixture.classes())),
      true_variance_(true_mean_) {
  if (!linear_) return;
  truth_ = structure_.to_basis(linear_->coef);
  covariance_truth_.resize(truth_.size(), shares_.size());
  for (Index a = 0; a < shares_.size(); ++a) covariance_truth_.col(a) = structure_.apply(a, truth_);
  true_mean_ = product(structure_.means().transpose(), truth_).array() + linear_->intercept;
  true_variance_ = product(covariance_truth_.transpose(), truth_);
}

void HeadJudge::resize(HeadQuality& quality, Index heads) const {
  const double unset = std::numeric_limits<double>::quiet_NaN();
  quality.score_mean = quality.score_std = Matrix::Constant(heads, shares_.size(), unset);
  quality.test_loss.setConstant(heads, unset);
  quality.error_rate.setConstant(linear_ ? 0 : heads, unset);
  quality.excess_mse = quality.coef_error = Vector::Constant(linear_ ? heads : 0, unset);
}

double HeadJudge::test_loss(const Vector& mean, const Vector& variance) const {
  double sum = 0;
  for (Index a = 0; a < shares_.size(); ++a)
    if (shares_[a] > 0) sum += shares_[a] * laws_.test_loss(a, mean[a], std::sqrt(variance[a]));
  return sum;
}

double HeadJudge::objective(const Vector& mean, const Vector& variance) const {
  return linear_ ? shares_.dot(mean.cwiseAbs2() + variance) : test_loss(mean, variance);
}

Vector HeadJudge::score_with_error(const Errors& errors) const {
  if (!linear_) return errors.variance;
  return errors.variance + product(covariance_truth_.transpose(), errors.offset);
}

void HeadJudge::fill(HeadQuality& quality, Index row, const Errors& errors) const {
  const Vector variance = 2 * score_with_error(errors) - errors.variance + true_variance_;
  quality.score_mean.row(row) = errors.mean + true_mean_;
  quality.score_std.row(row) = variance.cwiseMax(0).cwiseSqrt();
  quality.test_loss[row] = test_loss(errors.mean, errors.variance);
  if (linear_) {
    quality.excess_mse[row] = objective(errors.mean, errors.variance);
    quality.coef_error[row] = errors.offset.squaredNorm() + errors.coef_variance;
    return;
  }
  double& error = quality.error_rate[row] = 0;
  for (Index a = 0; a < shares_.size(); ++a)
    error += shares_[a] * laws_.error_rate(a, errors.mean[a], std::sqrt(errors.variance[a]), 0);
}

HeadJudge::Errors HeadJudge::errors_of(const Vector& coef, double intercept) const {
  Errors errors{structure_.to_basis(coef), {}, Vector(shares_.size()), 0};
  if (linear_) errors.offset -= truth_, intercept -= linear_->intercept;
  errors.mean = product(structure_.means().transpose(), errors.offset).array() + intercept;
  for (Index a = 0; a < shares_.size(); ++a)
    errors.variance[a] =
        std::max(0.0, errors.offset.dot(structure_.apply(a, errors.offset).col(0)));
  return errors;
}

}  // namespace theory

HeadQuality head_quality(const Mixture& mixture, const Loss& loss, const Targets& targets,
                         MatrixRef coef, VectorRef intercept) {
  require(coef.rows() == mixture.dimension() && coef.cols() == intercept.size(), "coef must be ",
          mixture.dimension(), "×", intercept.size(), ", but is ", coef.rows(), "×", coef.cols());
  require_finite("coef", coef);
  require_finite("intercept", intercept);
  const theory::ScoreLaws laws(loss, targets, mixture.classes(), mixture.dimension());
  const theory::HeadJudge judge(mixture, laws, targets);
  HeadQuality quality;
  judge.resize(quality, coef.cols());
  for (Index j = 0; j < coef.cols(); ++j) {
    judge.fill(quality, j, judge.errors_of(coef.eigen().col(j), intercept[j]));
    checkpoint();
  }
  return quality;
}

Matrix score_covariances(const Mixture& mixture, MatrixRef coef) {
  require(coef.rows() == mixture.dimension(), "coef must have ", mixture.dimension(),
          " rows, but has ", coef.rows());
  require_finite("coef", coef);
  const theory::Structure& structure = mixture.structure();
  const Matrix B = structure.to_basis(coef.eigen());
  const Index d = B.cols();
  Matrix stacked(mixture.classes() * d, d);
  for (Index a = 0; a < mixture.classes(); ++a) {
    linalg::gemm(1.0, B.transpose(), structure.apply(a, B), 0.0, stacked.middleRows(a * d, d));
    linalg::mirror_lower(stacked.middleRows(a * d, d));
  }
  return stacked;
}

}  // namespace rmtfast
