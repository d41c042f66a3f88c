#include "solvers/softmax/problem.hpp"

#include "base/checks.hpp"
#include "base/random.hpp"
#include "solvers/convex/scales.hpp"

namespace rmtfast::softmax {

Problem::Problem(const fit::Problem& given)
    : given(given),
      set(given.set),
      labels(given.held_out.classes.labels),
      shares(given.held_out.shares),
      class_shares(given.held_out.class_shares),
      classes(given.held_out.classes.count),
      loss(given.loss->is_softmax() ? Multiclass::softmax : Multiclass::one_against_rest),
      features(set, given.penalty) {}

Matrix Problem::null_fit() const {
  Matrix fit = Matrix::Zero(features.size(), classes);
  if (!set.intercept) return fit;
  Vector scores = class_shares.array().log();
  if (is_softmax()) {
    scores.array() -= scores.mean();
  } else {
    scores.array() -= (1 - class_shares.array()).max(1e-16).log();
  }
  fit.bottomRows(1) = scores.transpose();
  return fit;
}

// Half the mean of π(1 − π) over the classes.
double Problem::null_curvature() const {
  if (!set.intercept) return is_softmax() ? 0.5 / classes : 0.125;
  return std::max(1e-16, 1 - class_shares.squaredNorm()) / (2 * (classes - is_softmax()));
}

double Problem::typical_z() const {
  const double total = features.variances().sum();
  return null_curvature() * (total > 0 ? total : 1) / std::min(rows(), set.X.cols());
}

// The ridge fit that scouts for small scales sees enough rows to show them, and a few random
// splits of the classes. The scalar losses' grid ends three decades below the least scale. Here a
// fit costs more, so only the first of them is certain to be visited.
search::Range Problem::default_range() const {
  constexpr Index splits = 8, rows_per_feature = 4, least_rows = 4096;
  constexpr double per_decade = 2, most_points = 40, decades_spared = 2, costly = 1e9;
  const Index count = std::min(rows(), std::max(least_rows, rows_per_feature * features.size()));
  // A held-out loss that gains less than this in a decade of z is not followed further.
  constexpr double kNegligibleGain = 1e-4;
  Random random(0);
  IndexVector scouts(count);
  for (Index i = 0; i < count; ++i) {
    const Index first = i * rows() / count;
    scouts[i] = first + random.index((i + 1) * rows() / count - first);
  }
  sample::TrainingSet slopes = set.select_rows(scouts);
  const Matrix codes = random.normal(classes, splits);
  slopes.Y.resize(count, splits);
  for (Index j = 0; j < splits; ++j) {
    const double mean = set.intercept ? codes.col(j).dot(class_shares) : codes.col(j).mean();
    for (Index i = 0; i < count; ++i) slopes.Y(i, j) = codes(labels[scouts[i]], j) - mean;
  }
  const Vector& variances = features.variances();
  search::Range range =
      convex::default_range(std::move(slopes), variances, variances.sum(), null_curvature());
  // A costly problem skips the decade in which the fit is still far too smooth.
  const double work = 1.0 * rows() * features.size() * std::max(features.size(), classes);
  range.high = (work < costly ? 10 : 1) * typical_z();
  range.low = std::min(range.low * std::pow(10.0, decades_spared), range.high / 10);
  const double decades = std::log10(range.high) - std::log10(range.low);
  range.per_decade = std::min(per_decade, most_points / decades);
  range.step = 1;
  range.negligible = kNegligibleGain;
  return range;
}

}  // namespace rmtfast::softmax
