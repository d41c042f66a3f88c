// Equation (C4): the rows that a head gets right only because they raised their own class's share.
#include <algorithm>

#include "base/constants.hpp"
#include "fit/held_out.hpp"
#include "fit/scores.hpp"
#include "rmtfast/head.hpp"

namespace rmtfast {
namespace {

// The step at a margin of zero is smoothed over this share of the noise in the classes' shares.
// Less would leave the count noisy, and more would leave it low.
constexpr double kBandwidth = 0.5;
// To first order this is 1. Simulations of 10 and 77 classes ask for less.
constexpr double kCompensation = 2.0 / 3;

// Each row's greatest logit but its own class's.
IndexVector rivals_of(const Matrix& logits, const IndexVector& labels) {
  IndexVector rivals = (labels.array() == 0).cast<Index>();
  for (Index c = 1; c < logits.cols(); ++c)
    for (Index i = 0; i < logits.rows(); ++i)
      if (c != labels[i] && logits(i, c) > logits(i, rivals[i])) rivals[i] = c;
  return rivals;
}

// How far each class's logit stands above its mean, on the rows that look like that class.
Vector usual_leads(const Matrix& logits, const Vector& shares) {
  const Vector row_means = logits.rowwise().mean();
  Vector leads(logits.cols());
  for (Index c = 0; c < logits.cols(); ++c) {
    const Vector lead = logits.col(c) - row_means;
    const Vector alike = shares.array() * logits.col(c).array().exp();
    leads[c] = alike.dot(lead) / alike.sum() - shares.dot(lead);
  }
  return leads;
}

// The weight of the rows that would be lost without their own fold, less that of those won.
double lucky_weight(const fit::HeldOut& held_out, const Vector& margins, const IndexVector& rivals,
                    const Vector& elasticities) {
  const IndexVector& labels = held_out.classes.labels;
  const Index k = held_out.classes.count;
  // What a fold adds to the logarithm of a class's share. A design fixes its usual part.
  Vector raised = Vector::Zero(k), variances = Vector::Zero(k), handicaps(held_out.count());
  for (Index f = 0; f < held_out.folds.count(); ++f) {
    const IndexVector rows = held_out.folds[f].scored;
    for (const Index i : rows) raised[labels[i]] += held_out.shares[i];
    const auto of_class = [&](Index c) {
      if (raised[c] == 0) return 0.0;
      const double usual = held_out.has_equal_classes() ? 1.0 / held_out.folds_of_class[c] : 0;
      return raised[c] / held_out.class_shares[c] - usual;
    };
    for (const Index i : rows)
      handicaps[i] = of_class(labels[i]) * elasticities[labels[i]] -
                     of_class(rivals[i]) * elasticities[rivals[i]];
    for (const Index i : rows) {
      variances[labels[i]] += std::pow(of_class(labels[i]), 2);
      raised[labels[i]] = 0;
    }
  }
  double right = 0, smoothed = 0, without = 0;
  for (Index i = 0; i < held_out.count(); ++i) {
    const double width = kBandwidth * std::sqrt(variances[labels[i]] + variances[rivals[i]]);
    if (held_out.lone[i] || !(width > 1e-9) || !std::isfinite(margins[i] + handicaps[i])) continue;
    right += held_out.shares[i] * (margins[i] > 0 ? 1 : margins[i] == 0 ? 0.5 : 0);
    smoothed += held_out.shares[i] * normal_cdf(margins[i] / width);
    without += held_out.shares[i] * normal_cdf((margins[i] - handicaps[i]) / width);
  }
  // A row meets only its best rival, so where many are close the smoothed counts are too high.
  return (smoothed - without) * (smoothed > right ? right / smoothed : 1);
}

}  // namespace

IndexVector counted_classes(MatrixRef log_probabilities, const IndexVector& labels,
                            const CountingOptions& options) {
  fit::require_labels(log_probabilities, labels, options.sample_weight);
  const Matrix all = fit::score_for_each_class(log_probabilities);
  const fit::HeldOut held_out =
      fit::held_out_labels({labels, all.cols()}, options.sample_weight, options.groups);
  IndexVector counted = predicted_classes(all);
  if (!held_out.can_choose_z) return counted;

  const IndexVector &kept = held_out.rows.kept, &own = held_out.classes.labels;
  const Matrix logits = all(kept, Eigen::indexing::all);
  const IndexVector rivals = rivals_of(logits, own);
  Vector margins(kept.size()), elasticities = Vector::Ones(all.cols());
  for (Index i = 0; i < kept.size(); ++i) margins[i] = logits(i, own[i]) - logits(i, rivals[i]);
  if (options.calibrated_ridge && all.cols() > 2 && !held_out.has_equal_classes())
    elasticities -= kCompensation * usual_leads(logits, held_out.shares);
  const double lucky = lucky_weight(held_out, margins, rivals, elasticities);

  // The closest calls go the other way, in whole rows, so that errors and confusions stay counts.
  std::vector<Index> calls;
  for (Index i = 0; i < kept.size(); ++i)
    if ((counted[kept[i]] == own[i]) == (lucky > 0) && !held_out.lone[i] && !std::isnan(margins[i]))
      calls.push_back(i);
  std::stable_sort(calls.begin(), calls.end(),
                   [&](Index a, Index b) { return std::fabs(margins[a]) < std::fabs(margins[b]); });
  double left = std::fabs(lucky);
  for (const Index i : calls) {
    if ((left -= held_out.shares[i]) < 0) break;
    counted[kept[i]] = lucky > 0 ? rivals[i] : own[i];
  }
  return counted;
}

}  // namespace rmtfast
