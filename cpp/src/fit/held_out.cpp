#include "fit/held_out.hpp"

#include <algorithm>

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "fit/centred_rows.hpp"
#include "rmtfast/head.hpp"

namespace rmtfast::fit {
namespace {

// Classes are equal by design if their sizes vary by this share of what chance would give.
constexpr double kDesignedDispersion = 0.1;
// Decisions that go against the labels by this many standard errors tell nothing.
constexpr double kMostDisagreement = 2;
// Nor do those that vary by less than this share of one row's weight, which is rounding.
constexpr double kLeastSpread = 1e-7;

// Medians, as one wild row can move a mean anywhere.
Vector column_medians(const Matrix& scores) {
  Vector medians(scores.cols());
  for (Index c = 0; c < scores.cols(); ++c) {
    Vector column = scores.col(c).array().isNaN().select(0, scores.col(c));
    const auto middle = column.begin() + column.size() / 2;
    std::nth_element(column.begin(), middle, column.end());
    medians[c] = *middle;
  }
  return medians;
}

// A class's signal grows as its size, and its noise as the square root of that. The power between
// them goes by the own scores' mean lead, in standard deviations of a row's scores.
double growth_power(const Matrix& scores, const Vector& centres, const IndexVector& labels) {
  const Vector means = scores.rowwise().mean().array() - centres.mean();
  Vector squares = Vector::Zero(scores.rows());
  for (Index c = 0; c < scores.cols(); ++c)
    squares.array() += (scores.col(c).array() - centres[c] - means.array()).square();
  double lead = 0;
  for (Index i = 0; i < scores.rows(); ++i) {
    const double own = scores(i, labels[i]) - centres[labels[i]] - means[i];
    if (squares[i] > 0) lead += own / std::sqrt(squares[i] / scores.cols()) / scores.rows();
  }
  return 1 - 0.5 / (1 + lead * lead * std::max(lead, 0.0));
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
  if (classifies() && gap == 0) find_equal_classes();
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

void HeldOut::find_equal_classes() {
  const IndexVector& labels = classes.labels;
  IndexVector sizes = class_sizes;
  Vector gone = shares;  // With each row.
  if (!folds.are_single_rows()) sizes.setZero();
  for (Index k = 0; !folds.are_single_rows() && k < folds.count(); ++k) {
    const IndexVector members = folds[k].scored;
    if (labels(members).minCoeff() < labels(members).maxCoeff()) return;
    ++sizes[labels[members[0]]];
    gone(members).setConstant(shares(members).sum());
  }
  folds_of_class = sizes;
  // Under chance, χ² is near the number of classes. Two classes must be equal exactly.
  const double usual = sizes.cast<double>().mean();
  const double chi_squared = (sizes.cast<double>().array() - usual).square().sum() / usual;
  if (sizes.minCoeff() < 2 || chi_squared > kDesignedDispersion * (classes.count - 2)) return;
  stretches_ = gone.array() / (class_shares(labels) - gone).cwiseMax(gone).array();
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
void HeldOut::unshift_folds(Matrix& scores, const InterceptShift& shift) const {
  const Index first_class = classes.count - scores.cols();
  Vector own(classes.count);
  for (Index k = 0; k < folds.count(); ++k) {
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
}

// The same for single rows, down the columns.
void HeldOut::unshift_rows(Matrix& scores, const InterceptShift& shift) const {
  const Index first_class = classes.count - scores.cols();
  parallel_for(scores.cols(), 1 + (1 << 15) / count(), [&](Index begin, Index end) {
    Fold fold{IndexVector(1), IndexVector(1)};
    for (Index c = first_class + begin; c < first_class + end; ++c) {
      for (Index i = 0; i < count(); ++i) {
        const bool is_own = classes.labels[i] == c;
        if (lone[i] && (is_own || classes.count == 2)) continue;
        fold.scored[0] = fold.left_out[0] = i;
        const double moved = shift({fold, c, class_shares[c], is_own * shares[i], shares[i]});
        if (std::isfinite(moved)) scores(i, c - first_class) -= moved;
      }
    }
  });
}

Matrix HeldOut::decisions(Matrix scores, const InterceptShift& shift, double stretch) const {
  if (intercept)
    folds.are_single_rows() ? unshift_rows(scores, shift) : unshift_folds(scores, shift);
  if (has_equal_classes() && scores.cols() > 1) {
    const bool are_level = class_shares.maxCoeff() == class_shares.minCoeff();
    const Vector centres = are_level ? Vector::Zero(scores.cols()) : column_medians(scores);
    stretch_own_scores(scores, centres, 0, stretch * growth_power(scores, centres, classes.labels));
  }
  if (!can_choose_z) return scores;

  // A row that leaves also turns the slopes against itself. Where they were near zero, as in a
  // balanced design with no linear signal, that is all that its score shows: equation (C3).
  const double spread = (scores.colwise().maxCoeff() - scores.colwise().minCoeff()).maxCoeff();
  if ((intercept && spread < kLeastSpread / count()) || agreement(scores) < -kMostDisagreement)
    scores = Matrix(loss_shares.transpose().lazyProduct(scores)).replicate(count(), 1);
  return scores;
}

double HeldOut::agreement(MatrixRef decisions) const {
  const Index first_class = classes.count - decisions.cols();
  Vector terms = Vector::Zero(count());
  for (Index c = first_class; c < classes.count; ++c) {
    const auto column = decisions.eigen().col(c - first_class);
    const double mean = loss_shares.dot(column), share = class_shares[c];
    for (Index i = 0; i < count(); ++i)
      terms[i] += loss_shares[i] * ((classes.labels[i] == c) - share) * (column[i] - mean);
  }
  double squares = folds.are_single_rows() ? terms.squaredNorm() : 0;
  for (Index k = 0; !folds.are_single_rows() && k < folds.count(); ++k)
    squares += std::pow(terms(folds[k].scored).sum(), 2);
  return squares > 0 ? terms.sum() / std::sqrt(squares) : 0;
}

// With m rows, or m groups, in every class, a held-out row's class has m − 1 against the others' m,
// which no new row meets either: equation (C2). Classes of random sizes meet new rows in just that
// way.
void HeldOut::stretch_own_scores(Matrix& scores, const Vector& centres, Index first,
                                 double stretch) const {
  if (!has_equal_classes() || scores.cols() == 1) return;
  const Vector means = scores.rowwise().mean().array() - centres.mean();
  for (Index i = 0; i < scores.rows(); ++i) {
    const Index c = classes.labels[first + i];
    const double growth = std::expm1(stretch * std::log1p(stretches_[first + i]));
    scores(i, c) += growth * (scores(i, c) - centres[c] - means[i]);
  }
}

double HeldOut::margin(Index c, VectorRef scores) const {
  double sum = 0;
  for (Index i = 0; i < count(); ++i)
    sum += shares[i] * ((classes.labels[i] == c) - class_shares[c]) * scores[i];
  return sum;
}

double HeldOut::flattened_stretch(MatrixRef held_out_scores, double trained_margin) const {
  if (!(trained_margin > 0)) return 1;
  double kept = 0;
  for (Index c = 0; c < held_out_scores.cols(); ++c)
    kept += margin(c, held_out_scores.eigen().col(c)) / trained_margin;
  return kept > 0 ? std::max(1 - kept, 0.0) : 1;
}

double HeldOut::error_rate(MatrixRef decisions) const {
  if (!classifies() || !can_choose_z) return std::nan("");
  const IndexVector guesses = predicted_classes(decisions);
  return (lone.array() || guesses.array() != classes.labels.array()).select(shares, 0).sum();
}

HeldOut held_out_labels(const Classes& classes, const Vector& sample_weight,
                        const IndexVector& groups) {
  const Matrix none = Matrix::Ones(classes.labels.size(), 1);
  auto [set, rows] = sample::checked_training_set({none, none, sample_weight, true}, "labels");
  require(classes.labels.minCoeff() >= 0, "labels must not be negative, but one is ",
          classes.labels.minCoeff());
  return {set, std::move(rows), classes, groups, 0};
}

}  // namespace rmtfast::fit

namespace rmtfast {

LoneRows lone_rows(const IndexVector& labels, const Vector& sample_weight) {
  const Index count = labels.size() ? labels.maxCoeff() + 1 : 0;
  const fit::HeldOut held_out = fit::held_out_labels({labels, count}, sample_weight);
  LoneRows found{VectorOf<bool>::Zero(labels.size()), held_out.can_choose_z, {}};
  found.rows(held_out.rows.kept) = held_out.lone;
  found.report.warnings = held_out.warnings;
  return found;
}

}  // namespace rmtfast
