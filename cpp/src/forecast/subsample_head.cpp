#include "forecast/subsample_head.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/checks.hpp"
#include "fit/held_out.hpp"
#include "fit/scores.hpp"

namespace rmtfast::sample {

SubsampleHead::SubsampleHead(const SubsamplePilot& pilot) : pilot_(pilot), Y_(pilot.Y) {
  const Index n = pilot.X.rows(), d = pilot.loo_scores.cols();
  const Vector& weights = pilot.options.sample_weight;
  require_positive("z", pilot.z);
  require_weights(weights, n);
  require(pilot.loo_scores.rows() == n &&
              (pilot.options.groups.size() == 0 || pilot.options.groups.size() == n),
          "loo_scores and groups must have a row for each of the ", n, " rows of X");
  if (pilot.labels.size()) {
    fit::require_labels(pilot.loo_scores, pilot.labels, {});
    require(own_decisions().rows() == n && own_decisions().cols() == d,
            "loo_decisions must be empty or have the shape of loo_scores");
    Y_.setZero(n, std::max<Index>(2, d));
    for (Index i = 0; i < n; ++i) Y_(i, pilot.labels[i]) = 1;
    metric_ = pilot.metric ? *pilot.metric : telling_metric(pilot.labels, weights, own_decisions());
    metrics_.push_back(Metric::error_rate);
  } else {
    require(Y_.rows() == n && Y_.cols() == d, "Y must have the shape of loo_scores");
    const bool counts = pilot.loss && pilot.loss->is_for_counts();
    metric_ = pilot.metric.value_or(counts ? Metric::poisson_deviance : Metric::mse);
  }
  require_metric(metric_, pilot.labels.size());
  if (!std::count(metrics_.begin(), metrics_.end(), metric_)) metrics_.push_back(metric_);
}

// Of those with the most rows, the nearest in z.
Matrix SubsampleHead::start_for(const IndexVector& rows, double z) const {
  const auto merit = [&](const Known& fit) {
    return std::pair(fit.rows.size(), -std::fabs(std::log(fit.z / z)));
  };
  const Known* best = nullptr;
  for (const Known& fit : known_) {
    if (std::includes(rows.begin(), rows.end(), fit.rows.begin(), fit.rows.end()) &&
        (!best || merit(fit) > merit(*best)))
      best = &fit;
  }
  return best ? best->coefficients : Matrix();
}

std::vector<Matrix> SubsampleHead::fit(const IndexVector& rows, const Vector& grid) {
  // What this leaves of a fit's error is far below the noise of a subsample.
  constexpr double kTolerance = 1e-3;
  const Data X = pilot_.X.select_rows(rows);
  RobustOptions options = pilot_.options;
  options.groups = {}, options.gap = 0, options.tolerance = kTolerance;
  if (options.sample_weight.size()) options.sample_weight = pilot_.options.sample_weight(rows);
  const Matrix Y = Y_(rows, Eigen::all), start = start_for(rows, grid.maxCoeff());

  RobustFits fits = pilot_.labels.size() ? class_fits(X, pilot_.labels(rows), Y.cols(), pilot_.loss,
                                                      grid, options, start)
                                         : Robust(X, Y, pilot_.loss, options).fits(grid, start);
  if (!fits.report.converged) throw std::runtime_error(fits.report.message);
  // The scores of a class that is absent are no start for it.
  if (pilot_.labels.size() == 0 || Y.colwise().any().all()) {
    for (Index k = 0; k < grid.size(); ++k) known_.push_back({rows, grid[k], fits.coefficients[k]});
  }
  return std::move(fits.coefficients);
}

std::function<std::vector<Matrix>(const Vector&)> SubsampleHead::fits_to(IndexVector rows) {
  if (pilot_.loss) return [this, rows](const Vector& grid) { return fit(rows, grid); };
  const RobustOptions& given = pilot_.options;
  RidgeOptions options;
  options.fit_intercept = given.fit_intercept;
  if (given.sample_weight.size()) options.sample_weight = given.sample_weight(rows);
  options.penalty_factors = given.penalty_factors;
  options.method = given.method;
  const Ridge ridge(pilot_.X.select_rows(rows), Matrix(Y_(rows, Eigen::all)), options);
  return [ridge, d = Y_.cols()](const Vector& grid) {
    const RidgeFit fitted = ridge.fit(grid);
    if (!fitted.report.converged) throw std::runtime_error(fitted.report.message);
    std::vector<Matrix> heads(grid.size(), Matrix(fitted.coef.rows() + 1, d));
    for (Index k = 0; k < grid.size(); ++k)
      heads[k] << fitted.coef.middleCols(k * d, d), fitted.intercept.segment(k * d, d).transpose();
    return heads;
  };
}

Matrix SubsampleHead::scores(const Matrix& coefficients) const {
  const Index p = pilot_.X.cols();
  return rmtfast::predict(pilot_.X, coefficients.topRows(p), coefficients.row(p).transpose());
}

// As in the pilot's own path, no wild row decides a classifier's z.
Vector SubsampleHead::row_losses(const Matrix& scores) const {
  const Vector losses = whole_losses(scores);
  if (pilot_.labels.size() == 0) return losses;
  const Vector at_zero = whole_losses(Matrix::Zero(scores.rows(), scores.cols()));
  return losses.cwiseMin(fit::kLargestRowLoss * at_zero.maxCoeff());
}

Vector SubsampleHead::whole_losses(const Matrix& scores) const {
  if (!pilot_.loss) return (scores - Y_).rowwise().squaredNorm();
  if (pilot_.loss->is_softmax())
    return judge_classes(Metric::log_loss, log_probabilities(scores, Link::softmax), pilot_.labels)
        .terms;
  Matrix targets = Y_.rightCols(scores.cols()), losses(scores.rows(), scores.cols());
  if (pilot_.labels.size()) targets.array() = 2 * targets.array() - 1;
  pilot_.loss->evaluate(losses.size(), targets.data(), scores.data(), losses.data(), nullptr,
                        nullptr);
  return losses.rowwise().sum();
}

std::optional<Link> SubsampleHead::link() const {
  if (pilot_.loss && pilot_.loss->is_softmax()) return Link::softmax;
  if (pilot_.loss && pilot_.loss->traits().name == "logistic") return Link::logistic;
  return {};
}

Matrix SubsampleHead::errors(const Matrix& scores, const Vector& weights,
                             const IndexVector& fitted) const {
  if (pilot_.labels.size()) return class_errors(scores, scores, weights, fitted);
  const bool counts = pilot_.loss && pilot_.loss->is_for_counts();
  const Matrix predictions = counts ? Matrix(scores.array().exp()) : scores;
  Matrix errors(scores.rows(), metrics_.size());
  for (Index m = 0; m < errors.cols(); ++m)
    errors.col(m) = judge_numbers(metrics_[m], predictions, Y_, weights).terms;
  return errors;
}

const Matrix& SubsampleHead::own_decisions() const {
  return pilot_.loo_decisions.size() ? pilot_.loo_decisions : pilot_.loo_scores;
}

Matrix SubsampleHead::own_errors(const Vector& weights, const IndexVector& fitted) const {
  return pilot_.labels.size() ? class_errors(pilot_.loo_scores, own_decisions(), weights, fitted)
                              : errors(pilot_.loo_scores, weights, fitted);
}

// Scores that are no logits are calibrated, but for their MSE: that is of ridge's own scores, or of
// scores for ±1 that are mapped onto [0, 1].
Matrix SubsampleHead::class_errors(const Matrix& scores, const Matrix& decisions,
                                   const Vector& weights, const IndexVector& fitted) const {
  const IndexVector& labels = pilot_.labels;
  Matrix errors(scores.rows(), metrics_.size()), logs;
  if (link()) {
    logs = log_probabilities(decisions, *link());
    errors.col(0) = judge_classes(Metric::mse, logs, labels).terms;
  } else if (pilot_.loss) {
    const Matrix mapped = (1 + fit::score_for_each_class(scores).array().max(-1.0).min(1.0)) / 2;
    errors.col(0) = judge_numbers(Metric::mse, mapped, Y_).terms;
  } else {
    errors.col(0) = judge_numbers(Metric::mse, scores, Y_).terms;
  }
  errors.col(1) = judge_classes(Metric::error_rate, decisions, labels).terms;
  if (errors.cols() == 2) return errors;

  const bool by_order =
      metric_ == Metric::balanced_error || (metric_ == Metric::auc && Y_.cols() == 2);
  if (!by_order && !link())
    logs = log_probabilities(decisions, calibrate(decisions, labels, weights));
  IndexVector judged = labels;
  if (metric_ == Metric::log_loss) {
    IndexVector seen = IndexVector::Constant(Y_.cols(), -1);
    for (const Index row : fitted) seen[labels[row]] = labels[row];
    judged = seen(labels);
    logs = logs.cwiseMax(-fit::kLargestRowLoss * std::log(Y_.cols()));
  }
  errors.col(2) = judge_classes(metric_, by_order ? decisions : logs, judged, weights).terms;
  if (metric_ == Metric::auc) errors.col(2).array() = 1 - errors.col(2).array();
  return errors;
}

}  // namespace rmtfast::sample
