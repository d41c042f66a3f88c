#include "fit/held_out.hpp"

#include <algorithm>

#include "base/checks.hpp"
#include "fit/centred_rows.hpp"
#include "rmtfast/head.hpp"

namespace rmtfast::fit {
namespace {

// Whether the folds are of one size, and each is of one class.
bool are_alike(const Folds& folds, const IndexVector& labels) {
  for (Index k = 0; !folds.are_single_rows() && k < folds.count(); ++k) {
    const IndexVector own = labels(folds[k].scored);
    if (own.size() * folds.count() != labels.size() || own.minCoeff() < own.maxCoeff())
      return false;
  }
  return true;
}

}  // namespace

Warning lone_rows_warning(Index lone, Index rows, bool alone, bool can_choose_z) {
  return {
      Warning::Code::lone_rows,
      join(lone, " of ", rows, " rows cannot be scored when held out, as ",
           alone ? "each is the only row of its class" : "their whole class leaves with them",
           can_choose_z
               ? ". They count as errors, and are left out of the held-out loss that chooses z"
               : ". That leaves fewer than two classes to choose z by, so z is a guess from the "
                 "scale of X, and probabilities are not calibrated",
           alone ? ". Give each class a second row" : ". Spread each class over several groups",
           ", or choose z on separate test rows")};
}

Classes Classes::coded_in(MatrixRef Y) {
  return {predicted_classes(Y), std::max<Index>(2, Y.cols())};
}

Classes Classes::of_rows(const IndexVector& rows) const {
  return count ? Classes{labels(rows), count} : Classes();
}

HeldOut::HeldOut(const sample::TrainingSet& set, sample::RowSplit split, const Classes& given,
                 IndexVector labels, Index gap)
    : rows(std::move(split)),
      groups(std::move(labels)),
      gap(gap),
      folds(groups, gap, rows.kept, rows.kept.size() + rows.dropped.size()),
      intercept(set.intercept),
      shares(set.shares()),
      classes(given.of_rows(rows.kept)),
      class_shares(Vector::Zero(classes.count)),
      class_sizes(IndexVector::Zero(classes.count)),
      warnings(sample::centring_warnings(set)) {
  for (Index i = 0; i < classes.labels.size(); ++i) {
    class_shares[classes.labels[i]] += shares[i];
    ++class_sizes[classes.labels[i]];
  }
  has_equal_classes_ = classifies() && gap == 0 && shares.minCoeff() == shares.maxCoeff() &&
                       (class_sizes.array() == class_sizes[0]).all() &&
                       class_sizes[0] > folds[0].scored.size() && are_alike(folds, classes.labels);
  find_lone_rows();
  if (lone.any())
    warnings.push_back(
        lone_rows_warning(lone.count(), count(), folds.are_single_rows(), can_choose_z));
}

HeldOut HeldOut::in_fewer_folds(Index most) const {
  HeldOut fewer = *this;
  fewer.folds = folds.united(most, classes.labels);
  fewer.find_lone_rows();
  return fewer;
}

VectorOf<bool> HeldOut::classes_lost(const IndexVector& left_out) const {
  IndexVector remaining = class_sizes;
  for (const Index row : left_out) --remaining[classes.labels[row]];
  return remaining.array() == 0;
}

void HeldOut::find_lone_rows() {
  lone.setZero(count());
  loss_shares = shares;
  if (!classifies()) return;
  const IndexVector& labels = classes.labels;
  for (Index i = 0; i < count(); ++i) lone[i] = class_sizes[labels[i]] == 1;
  for (Index k = 0; !folds.are_single_rows() && k < folds.count(); ++k) {
    const Fold fold = folds[k];
    const VectorOf<bool> lost = classes_lost(fold.left_out);
    for (const Index row : fold.scored) lone[row] = lost[labels[row]];
  }
  if (!lone.any()) return;
  VectorOf<bool> scored_classes = VectorOf<bool>::Zero(classes.count);
  for (Index i = 0; i < count(); ++i) scored_classes[labels[i]] |= !lone[i];
  can_choose_z = scored_classes.count() > 1;
  if (!can_choose_z) return;
  loss_shares = lone.select(0, shares);
  loss_shares /= loss_shares.sum();
}

double HeldOut::mean_loss(const Vector& row_losses, double loss_at_zero) const {
  const double most = classifies() && loss_at_zero > 0 ? kLargestRowLoss * loss_at_zero : HUGE_VAL;
  double sum = 0;
  for (Index i = 0; i < count(); ++i)
    if (loss_shares[i] > 0) sum += loss_shares[i] * std::min(row_losses[i], most);
  return sum;
}

// A row that leaves lowers the share of its own class, which no new row does. Where the signal is
// weak that decides its class, wrongly, so what it does to a fit with an intercept alone is taken
// off: equation (C1).
Matrix HeldOut::decisions(Matrix scores, const InterceptShift& shift, double stretch) const {
  const Index first_class = classes.count - scores.cols();
  Vector own(classes.count);
  for (Index k = 0; intercept && k < folds.count(); ++k) {
    const Fold fold = folds[k];
    own.setZero();
    for (const Index row : fold.left_out) own[classes.labels[row]] += shares[row];
    const double gone = own.sum();
    const VectorOf<bool> lost = classes_lost(fold.left_out);
    if (classes.count - lost.count() < 2) continue;
    for (Index c = first_class; c < classes.count; ++c) {
      const double moved = lost[c] ? 0 : shift({fold, c, class_shares[c], own[c], gone});
      if (!std::isfinite(moved)) continue;
      for (const Index row : fold.scored) scores(row, c - first_class) -= moved;
    }
  }
  stretch_own_scores(scores, 0, stretch);
  return scores;
}

// With m rows, or m groups of one size, in every class, a held-out row's class has m − 1 against
// the others' m, which no new row meets either: equation (C2). Classes of random sizes meet new
// rows in just that way.
void HeldOut::stretch_own_scores(Matrix& scores, Index first, double stretch) const {
  if (!has_equal_classes_ || scores.cols() == 1) return;
  const Index rows_in_group =
      groups.size() ? (groups(rows.kept).array() == groups[rows.kept[0]]).count() : 1;
  const Index m = class_sizes[0] / rows_in_group;
  const Vector means = scores.rowwise().mean();
  for (Index i = 0; i < scores.rows(); ++i) {
    double& own = scores(i, classes.labels[first + i]);
    own += stretch * (own - means[i]) / (m - 1);
  }
}

double HeldOut::error_rate(MatrixRef decisions) const {
  if (!classifies() || !can_choose_z) return std::nan("");
  const IndexVector guesses = predicted_classes(decisions);
  return (lone.array() || guesses.array() != classes.labels.array()).select(shares, 0).sum();
}

}  // namespace rmtfast::fit

namespace rmtfast {

LoneRows lone_rows(const IndexVector& labels, const Vector& sample_weight) {
  const Matrix none = Matrix::Ones(labels.size(), 1);
  auto [set, rows] = sample::checked_training_set({none, none, sample_weight, true}, "labels");
  require(labels.minCoeff() >= 0, "labels must not be negative, but one is ", labels.minCoeff());
  const fit::HeldOut held_out(set, std::move(rows), {labels, labels.maxCoeff() + 1}, {}, 0);
  LoneRows found{VectorOf<bool>::Zero(labels.size()), held_out.can_choose_z, {}};
  found.rows(held_out.rows.kept) = held_out.lone;
  found.report.warnings = held_out.warnings;
  return found;
}

}  // namespace rmtfast
