// Equations (S8) and (S9).
#include "solvers/softmax/check.hpp"

#include "base/random.hpp"
#include "linalg/blas.hpp"
#include "solvers/softmax/link.hpp"
#include "solvers/softmax/refits.hpp"

namespace rmtfast::softmax {
namespace {

// Folds of a twentieth of the rows leave, until at least and at most this many rows have.
constexpr Index kFolds = 20, kLeastRows = 700, kMostRows = 2000;
// A refit that stops early falls short along the very shifts that it is to measure.
constexpr double kCheckReduction = 1e-4;

// At random, as folds that kept the classes' shares would hide the shift of the intercepts. A
// class's first two rows are parted, so that it is never lost.
std::vector<IndexVector> random_folds(const Problem& problem) {
  Random random(0);
  std::vector<std::vector<Index>> dealt(kFolds);
  for (const auto& [label, rows] : sample::rows_by_label(problem.labels)) {
    for (Index i = 0, fold = 0; i < rows.size(); ++i) {
      fold = i == 1 ? (fold + 1 + random.index(kFolds - 1)) % kFolds : random.index(kFolds);
      if (!problem.given.held_out.lone[rows[i]]) dealt[fold].push_back(rows[i]);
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
                        const Matrix& B, const Matrix& loo_scores) {
  constexpr int orders = 2;
  const FittedRows fitted(problem, rows, B);
  Matrix x(B.rows(), rows.size());
  problem.features.gather<double>({0, rows.data()}, x);
  const Matrix alone = rows_of(loo_scores, rows) - fitted.scores;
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

// The ratio of the two projections, and roughly the relative error that its noise leaves in the
// loss. The blocks that are dropped can only stiffen the Hessian, and at most twofold.
std::pair<double, double> estimate_factor(const Evidence& e) {
  const double total = e.expected_shifts.sum();
  if (!std::isnormal(total)) return {1, 0};
  const double ratio = e.true_shifts.sum() / total;
  const double error = (e.true_shifts - ratio * e.expected_shifts).norm() / std::abs(total);
  return {std::clamp(ratio, 0.5, 1.0),
          error * (1 - e.training_losses.sum() / e.refitted_losses.sum())};
}

// A refit has a twentieth less data, so its loss is allowed to be somewhat higher.
bool losses_disagree(const Problem& problem, const Evidence& evidence, const Matrix& B,
                     const Matrix& loo_scores, double factor) {
  constexpr double standard_errors = 2, allowed_share = 0.07, negligible_loss = 1e-3;
  const FittedRows fitted(problem, evidence.rows, B);
  const double total = fitted.weights.sum();
  const Vector one_step_losses = fitted.weights.cwiseProduct(
      row_losses(problem.loss, fitted.labels.data(),
                 (1 - factor) * fitted.scores + factor * rows_of(loo_scores, evidence.rows)));
  const double refitted = evidence.refitted_losses.sum() / total,
               gap = refitted - one_step_losses.sum() / total;
  const double noise =
      (evidence.refitted_losses - one_step_losses - gap * fitted.weights).norm() / total;
  return !(std::abs(gap) <= standard_errors * noise + allowed_share * refitted + negligible_loss);
}

}  // namespace

// All predictions come first, since a refit may replace the factors.
Check check_by_refits(const Problem& problem, Newton& newton, const Matrix& B, double z,
                      const Matrix& loo_scores, bool needs_factor) {
  constexpr double wanted_error = 0.012;
  std::vector<IndexVector> folds = random_folds(problem);
  folds.resize(folds_to_cover(folds, kMostRows));
  std::vector<Vector> predictions(folds.size());
  for (std::size_t f = 0; needs_factor && f < folds.size(); ++f)
    predictions[f] = joint_prediction(problem, newton, folds[f], B, loo_scores);

  Check check;
  Evidence evidence;
  for (std::size_t f = 0; f < folds.size(); ++f) {
    if (!add_refit(evidence, problem, newton, folds[f], B, z)) continue;
    append(evidence.expected_shifts, predictions[f]);
    const auto [factor, error] = needs_factor ? estimate_factor(evidence) : std::pair(1.0, 0.0);
    check.factor = factor;
    if (evidence.rows.size() >= kLeastRows && error < wanted_error) break;
  }
  check.disagrees =
      evidence.rows.size() && losses_disagree(problem, evidence, B, loo_scores, check.factor);
  return check;
}

}  // namespace rmtfast::softmax
