#include "rmtfast/head.hpp"

#include "base/checks.hpp"
#include "data/design.hpp"
#include "fit/scores.hpp"
#include "simd/dispatch.hpp"
#include "simd/special.hpp"

namespace rmtfast {

Matrix fit::score_for_each_class(MatrixRef scores) {
  if (scores.cols() > 1) return scores.eigen();
  Matrix both(scores.rows(), 2);
  both << -scores.eigen(), scores.eigen();
  return both;
}

Matrix fit::to_log_softmax(Matrix& logits) {
  logits.colwise() -= Vector(logits.rowwise().maxCoeff());
  Matrix odds = logits;
  simd::map(odds.data(), odds.size(), [](double x) { return simd::exp(x); });
  const Vector totals = odds.rowwise().sum();
  logits.colwise() -= Vector(totals.array().log());
  odds.array().colwise() /= totals.array();
  return odds;
}

void fit::require_labels(MatrixRef scores, const IndexVector& labels, const Vector& weights) {
  const Index n = scores.rows(), k = std::max<Index>(2, scores.cols());
  require(scores.size() > 0, "scores must not be empty");
  require(labels.size() == n, "labels must have one value for each of the ", n, " rows, but has ",
          labels.size());
  require(labels.minCoeff() >= 0 && labels.maxCoeff() < k, "labels must lie between 0 and ", k - 1);
  require_weights(weights, n);
}

Matrix predict(const Data& X, MatrixRef coef, VectorRef intercept) {
  require(coef.rows() == X.cols(), "X must have ", coef.rows(), " columns, but has ", X.cols());
  require(intercept.size() == 0 || intercept.size() == coef.cols(),
          "intercept must have one value for each of the ", coef.cols(),
          " columns of coef, but has ", intercept.size());
  Matrix scores = multiply(Design{X}, coef);
  if (intercept.size()) scores.rowwise() += intercept.transpose();
  return scores;
}

IndexVector predicted_classes(MatrixRef scores) {
  require(scores.cols() > 0, "scores must have at least one column");
  const auto all = scores.eigen();
  if (scores.cols() == 1) return (all.col(0).array() > 0).cast<Index>();
  Vector greatest = all.col(0);
  IndexVector guesses = IndexVector::Zero(scores.rows());
  for (Index c = 1; c < scores.cols(); ++c)
    for (Index i = 0; i < scores.rows(); ++i)
      if (scores(i, c) > greatest[i]) greatest[i] = scores(i, c), guesses[i] = c;
  return guesses;
}

double error_rate(MatrixRef scores, const IndexVector& labels, const Vector& weights) {
  fit::require_labels(scores, labels, weights);
  const Vector wrong = (predicted_classes(scores).array() != labels.array()).cast<double>();
  return weights.size() ? wrong.dot(weights) / weights.sum() : wrong.mean();
}

Matrix log_probabilities(MatrixRef scores, Link link) {
  Matrix logits = fit::score_for_each_class(scores);
  if (link == Link::logistic) {
    simd::map(logits.data(), logits.size(),
              [](double s) { return (s < 0 ? s : 0) - simd::log1p(simd::exp(-std::fabs(s))); });
  }
  fit::to_log_softmax(logits);
  return logits;
}

}  // namespace rmtfast
