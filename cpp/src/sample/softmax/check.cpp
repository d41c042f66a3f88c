// Equations (S8) and (S9).
#include "sample/softmax/check.hpp"

#include "base/random.hpp"
#include "linalg/blas.hpp"
#include "sample/softmax/link.hpp"
#include "sample/softmax/refits.hpp"

namespace rmtfast::softmax {
namespace {

// Rows to leave out: for the slope of c, and at least and at most for its value.
constexpr Index kFirstRows = 350, kLeastRows = 700, kMostRows = 2000;
// A refit that stops early falls short along the very shifts that it is to measure.
constexpr double kCheckReduction = 1e-4;

// At random, as folds that kept the classes' shares would hide the shift of the intercepts. A
// class's first two rows are parted, so that it is never lost.
std::vector<IndexVector> random_folds(const Problem& problem, const Vector& votes) {
  Random random(0);
  std::vector<std::vector<Index>> dealt(kFolds);
  for (const auto& [label, rows] : sample::rows_by_label(problem.labels)) {
    for (Index i = 0, fold = 0; i < rows.size(); ++i) {
      fold = i == 1 ? (fold + 1 + random.index(kFolds - 1)) % kFolds : random.index(kFolds);
      if (votes[rows[i]] > 0) dealt[fold].push_back(rows[i]);
    }
  }
  std::vector<IndexVector> folds;
  for (std::vector<Index>& rows : dealt) {
    std::sort(rows.begin(), rows.end());
    if (!rows.empty()) folds.push_back(Eigen::Map<IndexVector>(rows.data(), rows.size()));
  }
  return folds;
}

Index folds_to_cover(const std::vector<IndexVector>& folds, Index rows) {
  Index count = 0;
  for (; count < Index(folds.size()) && rows > 0; ++count) rows -= folds[count].size();
  return count;
}

Matrix rows_of(const Matrix& all, const IndexVector& rows) {
  Matrix picked(rows.size(), all.cols());
  for (Index c = 0; c < all.cols(); ++c)
    for (Index i = 0; i < rows.size(); ++i) picked(i, c) = all(rows[i], c);
  return picked;
}

// Some rows under the fit to all of them.
struct FittedRows {
  FittedRows(const Problem& problem, const IndexVector& rows, const Matrix& B)
      : labels(problem.labels(rows)),
        weights(problem.shares(rows)),
        losses(rows.size()),
        scores(scores_of(problem, rows, B)),
        g(scores) {
    Vector by_class = Vector::Zero(problem.classes);
    to_residuals<double>(problem.loss, labels.data(), weights.data(), g, losses.data(),
                         by_class.data());
  }

  // ωᵢ·shiftᵢᵀgᵢ
  Vector project(const Matrix& shifts) const {
    return weights.cwiseProduct(shifts.cwiseProduct(g).rowwise().sum());
  }

  IndexVector labels;
  Vector weights, losses;
  Matrix scores, g;
};

// The projections of the shifts that the blocks expect when `rows` leave together. These rows move
// each other, which adds more noise and bias to a ratio than the blocks' own error does.
Vector joint_prediction(const Problem& problem, const Newton& newton, const IndexVector& rows,
                        const Matrix& B, const Matrix& shifts) {
  constexpr int orders = 2;
  const FittedRows fitted(problem, rows, B);
  Matrix x(B.rows(), rows.size());
  problem.features.gather<double>({0, rows.data()}, x);
  const Matrix alone = rows_of(shifts, rows);
  const Matrix w_over_g = fitted.g.array().sign() - fitted.g.array();
  Matrix joint = alone;
  for (int order = 0; order < orders; ++order) {
    // The residuals after the shift are g + w·joint = g·growth.
    const Matrix growth = 1 + w_over_g.cwiseProduct(joint).array();
    const Matrix force = fitted.weights.asDiagonal() * fitted.g.cwiseProduct(growth);
    Matrix response = linalg::product(x, force);
    newton.solve_blocks(response);
    const Matrix of_all = linalg::product(x.transpose(), response);
    // Each row's own part of that, alone·growth/(1 + wκ), is replaced by `alone`.
    joint = alone.array() * (1 - growth.array()) +
            (1 + w_over_g.cwiseProduct(alone).array()) * of_all.array();
  }
  return fitted.project(joint);
}

// For each row left out so far: weighted losses, and the projections of its true and expected
// shift.
struct Evidence {
  IndexVector rows;
  Vector training_losses, refitted_losses, true_shifts, expected_shifts;
};

template <class V>
void append(V& whole, const V& part) {
  whole.conservativeResize(whole.size() + part.size());
  whole.tail(part.size()) = part;
}

// False if the refit fails. The expected shifts are left to the caller.
bool add_refit(Evidence& evidence, const Problem& problem, Newton& newton, const IndexVector& rows,
               const Matrix& B, double z) {
  Matrix refitted = B;
  if (!refit(problem, newton, rows, refitted, z, kCheckReduction).converged) return false;
  const FittedRows before(problem, rows, B), after(problem, rows, refitted);
  append(evidence.rows, rows);
  append<Vector>(evidence.training_losses, before.weights.cwiseProduct(before.losses));
  append<Vector>(evidence.refitted_losses, after.weights.cwiseProduct(after.losses));
  append(evidence.true_shifts, before.project(after.scores - before.scores));
  return true;
}

// The ratio of the two projections, drawn towards 1 as far as its standard error allows, and
// roughly the relative error that this leaves in the loss.
std::pair<double, double> estimate_factor(const Evidence& e) {
  constexpr double prior_spread = 0.15;
  const double total = e.expected_shifts.sum();
  if (!std::isnormal(total)) return {1, 0};
  const double ratio = e.true_shifts.sum() / total;
  const double error = (e.true_shifts - ratio * e.expected_shifts).norm() / std::abs(total);
  const double trust = 1 / (1 + std::pow(error / prior_spread, 2));
  const double share_of_shifts = 1 - e.training_losses.sum() / e.refitted_losses.sum();
  return {std::clamp(1 + trust * (ratio - 1), kLeastFactor, kGreatestFactor),
          std::sqrt(trust) * error * share_of_shifts};
}

// A refit has a twentieth less data, so its loss is allowed to be somewhat higher.
void compare_losses(Check& check, const Problem& problem, const Evidence& evidence, const Matrix& B,
                    const Matrix& shifts) {
  constexpr double standard_errors = 3, allowed_share = 0.1, negligible_loss = 1e-3;
  const FittedRows fitted(problem, evidence.rows, B);
  const double total = fitted.weights.sum();
  const Vector alo_losses = fitted.weights.cwiseProduct(
      row_losses(problem.loss, fitted.labels.data(),
                 fitted.scores + check.factor * rows_of(shifts, evidence.rows)));
  check.alo_loss = alo_losses.sum() / total;
  check.refitted_loss = evidence.refitted_losses.sum() / total;
  const double gap = check.refitted_loss - check.alo_loss;
  const double noise =
      (evidence.refitted_losses - alo_losses - gap * fitted.weights).norm() / total;
  check.disagrees = !(std::abs(gap) <= standard_errors * noise +
                                           allowed_share * check.refitted_loss + negligible_loss);
}

}  // namespace

double ShiftFactor::at(double other_z) const {
  const double reach = std::log(30.0);
  const double distance = std::clamp(std::log(other_z) - std::log(z), -reach, reach);
  return std::clamp(value + slope * distance, kLeastFactor, kGreatestFactor);
}

RefitCheck::RefitCheck(const Problem& problem, Newton& newton, const Vector& votes)
    : problem_(problem), newton_(newton), folds_(random_folds(problem, votes)) {
  folds_.resize(folds_to_cover(folds_, kMostRows));
  first_folds_ = folds_to_cover(folds_, kFirstRows);
}

// All predictions come first, since a refit may replace the factors.
Check RefitCheck::run(const Matrix& B, double z, const Matrix& shifts, bool calibrate) {
  constexpr double wanted_error = 0.012;
  std::vector<Vector> predictions(folds_.size());
  for (std::size_t f = 0; calibrate && f < folds_.size(); ++f)
    predictions[f] = joint_prediction(problem_, newton_, folds_[f], B, shifts);

  Check check;
  Evidence evidence;
  for (Index f = 0, done = 0; f < Index(folds_.size()); ++f) {
    if (!add_refit(evidence, problem_, newton_, folds_[f], B, z)) continue;
    append(evidence.expected_shifts, predictions[f]);
    if (++done == first_folds_ && f + 1 == first_folds_ && calibrate)
      check.first_ratio = evidence.true_shifts.sum() / evidence.expected_shifts.sum();
    const auto [factor, error] = calibrate ? estimate_factor(evidence) : std::pair(1.0, 0.0);
    check.factor = factor;
    check.rows = evidence.rows.size();
    if (check.rows >= kLeastRows && error < wanted_error) break;
  }
  if (check.rows > 0) compare_losses(check, problem_, evidence, B, shifts);
  return check;
}

double RefitCheck::first_prediction(const Matrix& B, const Matrix& shifts) const {
  double total = 0;
  for (Index f = 0; f < first_folds_; ++f)
    total += joint_prediction(problem_, newton_, folds_[f], B, shifts).sum();
  return total;
}

double RefitCheck::first_ratio(const Matrix& B, double z, double prediction) {
  Evidence evidence;
  for (Index f = 0; f < first_folds_; ++f)
    if (!add_refit(evidence, problem_, newton_, folds_[f], B, z)) return NAN;
  return evidence.true_shifts.sum() / prediction;
}

}  // namespace rmtfast::softmax
