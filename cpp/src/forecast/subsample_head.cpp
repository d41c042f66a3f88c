#include "forecast/subsample_head.hpp"

#include <stdexcept>

#include "base/checks.hpp"
#include "fit/scores.hpp"
#include "rmtfast/head.hpp"

namespace rmtfast::sample {

SubsampleHead::SubsampleHead(const SubsamplePilot& pilot) : pilot_(pilot), Y_(pilot.Y) {
  const Index n = pilot.X.rows(), d = pilot.loo_scores.cols();
  require_positive("z", pilot.z);
  require_weights(pilot.options.sample_weight, n);
  require(pilot.loo_scores.rows() == n &&
              (pilot.options.groups.size() == 0 || pilot.options.groups.size() == n),
          "loo_scores and groups must have a row for each of the ", n, " rows of X");
  if (pilot.labels.size() == 0) {
    require(Y_.rows() == n && Y_.cols() == d, "Y must have the shape of loo_scores");
    return;
  }
  fit::require_labels(pilot.loo_scores, pilot.labels, {});
  Y_.setZero(n, std::max<Index>(2, d));
  for (Index i = 0; i < n; ++i) Y_(i, pilot.labels[i]) = 1;
}

std::vector<Matrix> SubsampleHead::fit(const IndexVector& rows, const Vector& z) const {
  const Data X = pilot_.X.select_rows(rows);
  RobustOptions options = pilot_.options;
  options.groups = {}, options.gap = 0;
  if (options.sample_weight.size()) options.sample_weight = pilot_.options.sample_weight(rows);
  const Matrix Y = Y_(rows, Eigen::all);

  if (pilot_.loss) {
    RobustFits fits = pilot_.labels.size()
                          ? class_fits(X, pilot_.labels(rows), Y.cols(), pilot_.loss, z, options)
                          : Robust(X, Y, pilot_.loss, options).fits(z);
    if (!fits.report.converged) throw std::runtime_error(fits.report.message);
    return std::move(fits.coefficients);
  }
  const RidgeFit fitted =
      Ridge(X, Y,
            {options.fit_intercept, options.sample_weight, {}, 0, false, options.penalty_factors})
          .fit(z);
  std::vector<Matrix> heads(z.size(), Matrix(X.cols() + 1, Y.cols()));
  for (Index k = 0, d = Y.cols(); k < z.size(); ++k)
    heads[k] << fitted.coef.middleCols(k * d, d), fitted.intercept.segment(k * d, d).transpose();
  return heads;
}

Matrix SubsampleHead::scores(const Matrix& coefficients) const {
  const Index p = pilot_.X.cols();
  return rmtfast::predict(pilot_.X, coefficients.topRows(p), coefficients.row(p).transpose());
}

Vector SubsampleHead::row_losses(const Matrix& scores) const {
  if (!pilot_.loss) return (scores - Y_).rowwise().squaredNorm();
  if (pilot_.loss->is_softmax())
    return -log_probabilities(scores, Link::softmax).cwiseProduct(Y_).rowwise().sum();
  Matrix targets = Y_.rightCols(scores.cols()), losses(scores.rows(), scores.cols());
  if (pilot_.labels.size()) targets.array() = 2 * targets.array() - 1;
  pilot_.loss->evaluate(losses.size(), targets.data(), scores.data(), losses.data(), nullptr,
                        nullptr);
  return losses.rowwise().sum();
}

Matrix SubsampleHead::predictions(const Matrix& scores) const {
  if (!pilot_.loss || pilot_.labels.size() == 0) return scores;
  if (pilot_.loss->is_softmax()) return log_probabilities(scores, Link::softmax).array().exp();
  if (pilot_.loss->traits().name == "logistic")
    return log_probabilities(scores, Link::logistic).array().exp();
  return (1 + fit::score_for_each_class(scores).array().max(-1.0).min(1.0)) / 2;
}

Matrix SubsampleHead::errors(const Matrix& scores) const {
  Matrix errors(scores.rows(), pilot_.labels.size() ? 2 : 1);
  errors.col(0) = (predictions(scores) - Y_).rowwise().squaredNorm();
  if (pilot_.labels.size())
    errors.col(1) = (predicted_classes(scores).array() != pilot_.labels.array()).cast<double>();
  return errors;
}

}  // namespace rmtfast::sample
