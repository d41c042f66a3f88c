#include "rmtfast/metrics.hpp"

#include <algorithm>

#include "base/checks.hpp"
#include "fit/scores.hpp"
#include "rmtfast/head.hpp"

namespace rmtfast {
namespace {

// In the order of the enumeration.
constexpr const char* kMetricNames[] = {"mse", "error_rate", "balanced_error",  "log_loss",
                                        "auc", "mae",        "poisson_deviance"};

Vector shares_of_rows(const Vector& weights, Index n) {
  require(n > 0, "a metric needs at least one row");
  require_weights(weights, n);
  const Vector scaled = weights.size() ? Vector(weights / weights.maxCoeff()) : Vector::Ones(n);
  return scaled / scaled.sum();
}

// A row of no weight may hold anything.
Judgement mean_of_terms(Vector terms, const Vector& shares) {
  const double value = (shares.array() > 0).select(shares.cwiseProduct(terms), 0).sum();
  return {value, std::move(terms)};
}

// The mean, over the sets that have weight, of the mean of `values` in each. Rows of a negative set
// count in none. A row's influence is its distance from its set's mean, over that set's share.
Judgement mean_of_set_means(const Vector& values, const IndexVector& sets, const Vector& shares) {
  const Index count = std::max<Index>(1, sets.maxCoeff() + 1);
  Vector totals = Vector::Zero(count), masses = Vector::Zero(count);
  const auto counts = [&](Index i) { return sets[i] >= 0 && shares[i] > 0; };
  for (Index i = 0; i < values.size(); ++i)
    if (counts(i)) totals[sets[i]] += shares[i] * values[i], masses[sets[i]] += shares[i];
  const Vector means = (masses.array() > 0).select(totals.cwiseQuotient(masses), 0);
  const double present = (masses.array() > 0).count(), value = means.sum() / present;
  Vector terms = Vector::Constant(values.size(), value);
  for (Index i = 0; i < values.size(); ++i)
    if (counts(i)) terms[i] += (values[i] - means[sets[i]]) / (present * masses[sets[i]]);
  return {value, std::move(terms)};
}

// Class c against the rest, after DeLong, DeLong and Clarke-Pearson. A row's placement is the share
// of the other side that it is rightly ordered with, and the AUC is either side's mean placement.
Judgement auc_of_class(const Vector& scores, const IndexVector& labels, Index c,
                       const Vector& shares) {
  const Index n = scores.size();
  IndexVector sides(n);
  std::vector<Index> order;
  double masses[2] = {}, below[2] = {};
  for (Index i = 0; i < n; ++i) {
    sides[i] = labels[i] < 0 || shares[i] == 0 ? -1 : labels[i] == c;
    if (sides[i] >= 0) order.push_back(i), masses[sides[i]] += shares[i];
  }
  if (masses[0] == 0 || masses[1] == 0 || scores(order).hasNaN())
    return {NAN, Vector::Constant(n, NAN)};
  std::sort(order.begin(), order.end(), [&](Index a, Index b) { return scores[a] < scores[b]; });
  Vector placements = Vector::Zero(n);
  for (auto first = order.begin(), last = first; first != order.end();) {
    double tied[2] = {};
    for (; last != order.end() && scores[*last] == scores[*first]; ++last)
      tied[sides[*last]] += shares[*last];
    for (; first != last; ++first) {
      const Index other = 1 - sides[*first];
      const double passed = (below[other] + tied[other] / 2) / masses[other];
      placements[*first] = other ? 1 - passed : passed;
    }
    below[0] += tied[0], below[1] += tied[1];
  }
  // A row moves its own side's mean, and the other side's placements by as much again.
  Judgement found = mean_of_set_means(placements, sides, shares);
  found.terms.array() = 2 * found.terms.array() - found.value;
  return found;
}

Judgement mean_auc(const Matrix& scores, const IndexVector& labels, const Vector& shares) {
  if (scores.cols() == 2) return auc_of_class(scores.col(1) - scores.col(0), labels, 1, shares);
  Judgement sum{0, Vector::Zero(labels.size())};
  double present = 0;
  for (Index c = 0; c < scores.cols(); ++c) {
    if (!((labels.array() == c) && shares.array() > 0).any()) continue;
    const Judgement one = auc_of_class(scores.col(c), labels, c, shares);
    sum.value += one.value, sum.terms += one.terms, ++present;
  }
  return {sum.value / present, sum.terms / present};
}

}  // namespace

Metric metric_named(const std::string& name) {
  const auto found = std::find(std::begin(kMetricNames), std::end(kMetricNames), name);
  require(found != std::end(kMetricNames),
          "metric must be 'error_rate', 'balanced_error', 'log_loss' or 'auc' for classes, or "
          "'mse', 'mae' or 'poisson_deviance' for numbers, but is '",
          name, "'");
  return Metric(found - kMetricNames);
}

std::string name_of(Metric metric) { return kMetricNames[int(metric)]; }

void require_metric(Metric metric, bool classification) {
  const bool of_numbers = metric == Metric::mae || metric == Metric::poisson_deviance;
  require(metric == Metric::mse || of_numbers != classification, "metric must be ",
          classification ? "'error_rate', 'balanced_error', 'log_loss' or 'auc' for classes"
                         : "'mse', 'mae' or 'poisson_deviance' for numbers",
          ", but is '", name_of(metric), "'");
}

Judgement judge_classes(Metric metric, MatrixRef log_probabilities, const IndexVector& labels,
                        const Vector& weights) {
  require_metric(metric, true);
  fit::require_labels(log_probabilities, (labels.array() == -1).select(0, labels), {});
  const Index n = labels.size();
  const Vector shares = shares_of_rows(weights, n);
  if (metric == Metric::auc)
    return mean_auc(fit::score_for_each_class(log_probabilities), labels, shares);
  if (metric == Metric::error_rate || metric == Metric::balanced_error) {
    const Vector wrong =
        (predicted_classes(log_probabilities).array() != labels.array()).cast<double>();
    return metric == Metric::error_rate ? mean_of_terms(wrong, shares)
                                        : mean_of_set_means(wrong, labels.array() + 1, shares);
  }
  require(log_probabilities.cols() > 1, "the ", name_of(metric),
          " needs a column of log-probabilities for each class, but has one");
  Vector own(n);
  for (Index i = 0; i < n; ++i)
    own[i] = labels[i] < 0 ? -HUGE_VAL : log_probabilities(i, labels[i]);
  if (metric == Metric::log_loss) return mean_of_set_means(-own, labels.cwiseMin(0), shares);
  Vector squares = 1 - 2 * own.array().exp();
  for (Index c = 0; c < log_probabilities.cols(); ++c)
    squares.array() += (2 * log_probabilities.eigen().col(c).array()).exp();
  return mean_of_terms(squares.cwiseMax(0), shares);
}

Judgement judge_numbers(Metric metric, MatrixRef predictions, MatrixRef Y, const Vector& weights) {
  require_metric(metric, false);
  require(predictions.rows() == Y.rows() && predictions.cols() == Y.cols(),
          "predictions must have the shape of y, (", Y.rows(), ", ", Y.cols(), "), but have (",
          predictions.rows(), ", ", predictions.cols(), ")");
  const Vector shares = shares_of_rows(weights, Y.rows());
  Vector terms = Vector::Zero(Y.rows());
  for (Index j = 0; j < Y.cols(); ++j) {
    for (Index i = 0; i < Y.rows(); ++i) {
      const double y = Y(i, j), mean = predictions(i, j);
      if (metric != Metric::poisson_deviance) {
        terms[i] += metric == Metric::mse ? (y - mean) * (y - mean) : std::fabs(y - mean);
      } else if (shares[i] > 0) {
        require(y >= 0, "y must not be negative for the poisson_deviance, but row ", i, " is ", y);
        require(!(mean < 0), "the poisson_deviance needs predictions that are not negative, as ",
                "those of the Poisson loss are, but row ", i, " has ", mean);
        terms[i] += 2 * ((y > 0 ? y * std::log(y / mean) : 0) - y + mean);
      }
    }
  }
  return mean_of_terms(std::move(terms), shares);
}

Metric telling_metric(const IndexVector& labels, const Vector& weights, MatrixRef scores) {
  constexpr double kMostOfTheWeight = 0.8, kStandardErrors = 2;
  const Vector shares = shares_of_rows(weights, labels.size());
  Vector class_shares = Vector::Zero(std::max<Index>(1, labels.maxCoeff() + 1));
  for (Index i = 0; i < labels.size(); ++i)
    if (labels[i] >= 0) class_shares[labels[i]] += shares[i];
  Index commonest;
  if (class_shares.maxCoeff(&commonest) >= kMostOfTheWeight) return Metric::log_loss;
  if (scores.size() == 0) return Metric::error_rate;
  const Vector gains = (labels.array() != commonest).cast<double>().matrix() -
                       judge_classes(Metric::error_rate, scores, labels, weights).terms;
  const double gain = gains.dot(shares);
  const double noise = (shares.array() * (gains.array() - gain)).matrix().norm();
  return gain > kStandardErrors * noise ? Metric::error_rate : Metric::log_loss;
}

}  // namespace rmtfast
