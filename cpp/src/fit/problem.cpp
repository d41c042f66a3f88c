#include "fit/problem.hpp"

#include <algorithm>

#include "base/checks.hpp"
#include "data/design.hpp"
#include "data/squares.hpp"
#include "rmtfast/head.hpp"

namespace rmtfast::fit {
namespace {

// Those that a margin loss's targets code, if any.
Classes classes_in(MatrixRef Y, const LossPtr& loss) {
  require_fittable(loss);
  require(!loss->is_softmax(), "the softmax takes labels: use Robust::classifier");
  if (!loss->is_margin() || Y.size() == 0 || !Y.eigen().allFinite()) return {};
  for (Index i = 0; i < Y.rows(); ++i) {
    for (Index j = 0; j < Y.cols(); ++j) {
      require(std::fabs(Y(i, j)) == 1, "y must be -1 or +1 for the ", loss->traits().name,
              " loss, but row ", i, " holds ", Y(i, j));
    }
  }
  const bool one_each = (Y.eigen().rowwise().sum().array() == 2.0 - Y.cols()).all();
  return Y.cols() == 1 || (Y.cols() > 2 && one_each) ? Classes::coded_in(Y) : Classes();
}

// Without a positive count, an intercept has no minimum.
void require_counts(MatrixRef Y, const sample::TrainingSet& set) {
  for (Index j = 0; j < Y.cols(); ++j) {
    for (Index i = 0; i < Y.rows(); ++i)
      require(Y(i, j) >= 0, "y must hold counts, which are not negative, but row ", i, " holds ",
              Y(i, j));
    require(!set.intercept || set.Y.col(j).maxCoeff() > 0,
            "y must hold a positive count of positive weight, but holds only 0");
  }
}

Index count_classes(const IndexVector& kept_labels) {
  Index expected = 0;
  for (const auto& [label, rows] : sample::rows_by_label(kept_labels)) {
    require(label >= 0, "labels must not be negative, but one is ", label);
    require(label == expected, "labels must give weight to every class from 0 to ",
            kept_labels.maxCoeff(), ", but class ", expected, " has none");
    ++expected;
  }
  require(expected > 1, "labels must hold at least two classes of positive weight, but holds one");
  return expected;
}

template <class T>
void spread_rows(MatrixOf<T>& values, const IndexVector& kept, Index n) {
  if (values.size() == 0) return;
  MatrixOf<T> all = MatrixOf<T>::Zero(n, values.cols());
  for (Index c = 0; c < all.cols(); ++c)
    for (Index i = 0; i < kept.size(); ++i) all(kept[i], c) = values(i, c);
  values = std::move(all);
}

}  // namespace

void require_fittable(const LossPtr& loss) {
  require(loss != nullptr, "loss must not be null");
  const Loss::Traits& traits = loss->traits();
  const std::string nearest = !traits.smooth_relative.empty() ? traits.smooth_relative
                              : loss->is_margin()             ? "squared_hinge"
                                                              : "huber";
  require(traits.differentiable, "loss must be differentiable to be fitted from a sample, but '",
          traits.name, "' is not: the nearest one that is, is '", nearest, "'");
}

Problem::Problem(const Data& X, Checked checked, const Classes& classes, LossPtr given_loss,
                 const RobustOptions& options)
    : all(X),
      loss(std::move(given_loss)),
      max_iterations(options.max_iterations),
      mixed_precision(options.mixed_precision),
      method(options.method),
      tolerance(options.tolerance),
      penalty(options.penalty_factors, X.cols()),
      set(std::move(checked.first)),
      held_out(set, std::move(checked.second), classes, options.groups, options.gap),
      outputs(classes.count == 0 ? set.Y.cols()
                                 : classes.count - (classes.count == 2 && !loss->is_softmax())) {
  require(max_iterations > 0, "max_iterations must be at least 1, but is ", max_iterations);
  if (held_out.rows.dropped.size()) require_finite_data("X", X);
  if (classes.count) set.Y.resize(rows(), 0);
  set.X = penalty.scaled(set.X);
  if (penalty.free_columns().size() == 0) return;
  penalty.free_basis(set);
  set.penalty_factors = penalty.indicator();
}

Problem::Problem(const Data& X, MatrixRef Y, LossPtr given_loss, const RobustOptions& options)
    : Problem(X,
              sample::checked_training_set(
                  {X, Y.eigen(), options.sample_weight, options.fit_intercept}, "y"),
              classes_in(Y, given_loss), given_loss, options) {
  require_no_underflow("y", Y, false, Y.eigen().cwiseAbs2().mean());
  if (loss->is_for_counts()) require_counts(Y, set);
  for (Index j = 0; loss->is_margin() && set.intercept && j < outputs; ++j) {
    const Vector y = targets(j);
    require(y.minCoeff() < y.maxCoeff(),
            "y must hold both classes with positive weight, but holds only ", y[0]);
  }
}

Problem Problem::of_labels(const Data& X, const IndexVector& labels, LossPtr loss,
                           const RobustOptions& options) {
  require_fittable(loss);
  require(!loss->is_for_counts(), "the ", loss->traits().name, " loss takes counts, not labels");
  Checked checked = sample::checked_training_set(
      {X, labels.cast<double>(), options.sample_weight, options.fit_intercept}, "labels");
  const Classes classes{labels, count_classes(labels(checked.second.kept))};
  return {X, std::move(checked), classes, std::move(loss), options};
}

Vector Problem::targets(Index column) const {
  if (!held_out.classifies()) return set.Y.col(column);
  const Index c = held_out.classes.count - outputs + column;
  return 2 * (held_out.classes.labels.array() == c).cast<double>() - 1;
}

bool Problem::has_many_scores() const { return outputs >= 5 && all.rows() * outputs >= 250000; }

HeldOut Problem::refitted_folds() const {
  constexpr double kOperations = 3e7, kLeastFolds = 20, kMostFolds = 200;
  const double pass = 1.0 * rows() * (set.order() + 1) * outputs;
  return held_out.in_fewer_folds(std::clamp(kOperations / pass, kLeastFolds, kMostFolds));
}

Matrix Problem::given_coefficients(Matrix coefficients) const {
  penalty.to_given_columns(coefficients);
  return coefficients;
}

Matrix Problem::scaled_coefficients(MatrixRef coefficients) const {
  require(coefficients.rows() == all.cols() + 1 && coefficients.cols() == outputs,
          "start must be empty or have shape (", all.cols() + 1, ", ", outputs,
          "), but has shape (", coefficients.rows(), ", ", coefficients.cols(), ")");
  require_finite("start", coefficients);
  Matrix scaled = coefficients.eigen();
  penalty.to_scaled_columns(scaled);
  return scaled;
}

void Problem::publish(RobustFit& fit) const {
  penalty.to_given_columns(fit.coef);
  const auto& [kept, dropped] = held_out.rows;
  if (dropped.size() == 0 || fit.loo_scores.size() == 0) return;
  const Matrix predicted = predict(all.select_rows(dropped), fit.coef, fit.intercept);
  for (Matrix* scores : {&fit.scores, &fit.loo_scores, &fit.loo_decisions}) {
    spread_rows(*scores, kept, all.rows());
    for (Index i = 0; scores->size() && i < dropped.size(); ++i)
      scores->row(dropped[i]) = predicted.row(i);
  }
  spread_rows(fit.kappa, kept, all.rows());
  spread_rows(fit.leverage, kept, all.rows());
  spread_rows(fit.doubtful_samples, kept, all.rows());
}

}  // namespace rmtfast::fit
