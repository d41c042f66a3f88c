// Equation (S8), and groups.
#include "sample/softmax/refits.hpp"

#include "base/random.hpp"
#include "base/report.hpp"
#include "sample/softmax/link.hpp"

namespace rmtfast::softmax {
namespace {

constexpr Index kFolds = 20;
// The score of a class that a refit lacks. Its probability is then below 1e-13.
constexpr double kAbsentScore = -30;

IndexVector sorted_union(std::vector<Index> rows) {
  std::sort(rows.begin(), rows.end());
  return Eigen::Map<IndexVector>(rows.data(), std::unique(rows.begin(), rows.end()) - rows.begin());
}

// Runs of neighbouring folds, with about as many scored rows each.
std::vector<sample::Fold> merged(const std::vector<sample::Fold>& folds, Index count, Index rows) {
  std::vector<sample::Fold> runs;
  std::vector<Index> scored, left_out;
  Index done = 0;
  for (const sample::Fold& fold : folds) {
    const Index run = done * count / rows;
    scored.insert(scored.end(), fold.scored.begin(), fold.scored.end());
    left_out.insert(left_out.end(), fold.left_out.begin(), fold.left_out.end());
    done += fold.scored.size();
    const Index next = &fold == &folds.back() ? 0 : (&fold + 1)->scored.size();
    if (done * count / rows == run && next * count < rows) continue;
    runs.push_back({sorted_union(std::move(scored)), sorted_union(std::move(left_out))});
    require(runs.back().left_out.size() < rows, "gap must leave rows to fit, but around one of ",
            count, " runs of groups it covers them all");
    scored = left_out = {};
  }
  return runs;
}

VectorOf<bool> classes_lost(const Problem& problem, const IndexVector& left_out) {
  IndexVector remaining = IndexVector::Zero(problem.classes);
  for (const Index label : problem.labels) ++remaining[label];
  for (const Index row : left_out) --remaining[problem.labels[row]];
  return remaining.array() == 0;
}

// The other rows keep their weights, so n·z stays as it was. The intercept of a class that is lost
// has no minimum, and starts where it no longer matters.
Report refit(const Problem& problem, Newton& newton, const IndexVector& left_out, Matrix& B,
             double z, double reduction) {
  Vector weights = problem.shares;
  for (const Index row : left_out) weights[row] = 0;
  const VectorOf<bool> lost = classes_lost(problem, left_out);
  for (Index c = 0; problem.set.intercept && c < problem.classes; ++c) {
    if (!lost[c]) continue;
    B.col(c).setZero();
    B(B.rows() - 1, c) = kAbsentScore;
  }
  return newton.solve(B, z, weights, newton.is_dense() ? kDoubleAccuracy : kFloatAccuracy,
                      reduction);
}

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
  for (const std::vector<Index>& rows : dealt)
    if (!rows.empty()) folds.push_back(sorted_union(rows));
  return folds;
}

// The rows left out so far: their weights, and for each the refit's loss and the projections on its
// residuals g of the true shift and of ALO's.
struct Evidence {
  IndexVector rows;
  Vector weights, refitted_losses, true_shifts, alo_shifts;
};

template <class V>
void append(V& whole, const V& part) {
  whole.conservativeResize(whole.size() + part.size());
  whole.tail(part.size()) = part;
}

Matrix rows_of(const Matrix& all, const IndexVector& rows) {
  Matrix picked(rows.size(), all.cols());
  for (Index c = 0; c < all.cols(); ++c)
    for (Index i = 0; i < rows.size(); ++i) picked(i, c) = all(rows[i], c);
  return picked;
}

void add_evidence(Evidence& evidence, const Problem& problem, const IndexVector& rows,
                  const Matrix& B, const Matrix& refitted, const Matrix& shifts) {
  const IndexVector labels = problem.labels(rows);
  const Vector weights = problem.shares(rows);
  const Matrix scores = scores_of(problem, rows, B), held_out = scores_of(problem, rows, refitted);
  Matrix g = scores;
  Vector losses(rows.size()), by_class = Vector::Zero(problem.classes);
  to_residuals<double>(problem.loss, labels.data(), weights.data(), g, losses.data(),
                       by_class.data());
  append(evidence.rows, rows);
  append(evidence.weights, weights);
  append(evidence.refitted_losses, row_losses(problem.loss, labels.data(), held_out));
  append<Vector>(evidence.true_shifts, (held_out - scores).cwiseProduct(g).rowwise().sum());
  append<Vector>(evidence.alo_shifts, rows_of(shifts, rows).cwiseProduct(g).rowwise().sum());
}

// The ratio of the two projections, drawn towards the usual one as far as its standard error
// allows, and the relative error that this leaves in the loss.
std::pair<double, double> estimate_factor(const Evidence& e) {
  constexpr double prior_spread = 0.15;
  const double total = e.weights.dot(e.alo_shifts);
  if (!std::isnormal(total)) return {kUsualFactor, 0};
  const double ratio = e.weights.dot(e.true_shifts) / total;
  const double error = e.weights.cwiseProduct(e.true_shifts - ratio * e.alo_shifts).norm() / total;
  const double trust = 1 / (1 + std::pow(error / prior_spread, 2));
  return {std::clamp(kUsualFactor + trust * (ratio - kUsualFactor), kLeastFactor, kGreatestFactor),
          std::sqrt(trust) * error * total / e.weights.dot(e.refitted_losses)};
}

}  // namespace

std::vector<sample::Fold> refitted_folds(const Problem& problem) {
  constexpr double operations = 3e7, most_folds = 200;
  const RobustOptions& options = problem.options;
  if (options.groups.size() == 0 && options.gap == 0) return {};
  const std::vector<sample::Fold> folds =
      sample::group_folds(options.groups, options.gap, problem.split.kept, problem.all.rows());
  const double pass = 1.0 * problem.rows() * problem.features.size() * problem.classes;
  const Index affordable = std::clamp<double>(operations / pass, kFolds, most_folds);
  return Index(folds.size()) <= affordable ? folds : merged(folds, affordable, problem.rows());
}

Vector votes_of(const Problem& problem, const std::vector<sample::Fold>& folds) {
  Vector votes = problem.shares;
  for (const auto& [label, rows] : sample::rows_by_label(problem.labels))
    if (rows.size() == 1) votes[rows[0]] = 0;
  for (const sample::Fold& fold : folds) {
    const VectorOf<bool> lost = classes_lost(problem, fold.left_out);
    for (const Index row : fold.scored)
      if (lost[problem.labels[row]]) votes[row] = 0;
  }
  return votes;
}

Report refit_folds(const Problem& problem, Newton& newton, const std::vector<sample::Fold>& folds,
                   const Matrix& B, double z, Matrix& shifts) {
  const double reduction = newton.is_dense() ? 1e-9 : 3e-5;
  Report report;
  shifts.resize(problem.rows(), problem.classes);
  for (const sample::Fold& fold : folds) {
    Matrix refitted = B;
    merge(report, refit(problem, newton, fold.left_out, refitted, z, reduction));
    const Matrix moved = scores_of(problem, fold.scored, refitted - B);
    for (Index i = 0; i < fold.scored.size(); ++i) shifts.row(fold.scored[i]) = moved.row(i);
  }
  return report;
}

// A refit has a twentieth less data, so its loss is allowed to be somewhat higher.
Check check_by_refits(const Problem& problem, Newton& newton, const Vector& votes, const Matrix& B,
                      double z, const Matrix& shifts, bool calibrate) {
  constexpr Index least_rows = 700, enough_rows = 2000;
  // A refit that stops early falls short along the very shifts that it is to measure.
  constexpr double reduction = 1e-4, wanted_error = 0.015;
  constexpr double standard_errors = 3, allowed_share = 0.1, negligible_loss = 1e-3;
  Check check;
  Evidence evidence;
  for (const IndexVector& rows : random_folds(problem, votes)) {
    Matrix refitted = B;
    if (!refit(problem, newton, rows, refitted, z, reduction).converged) continue;
    add_evidence(evidence, problem, rows, B, refitted, shifts);
    check.rows = evidence.rows.size();
    const auto [factor, error] = calibrate ? estimate_factor(evidence) : std::pair(1.0, 0.0);
    check.factor = factor;
    if (check.rows >= (error < wanted_error ? least_rows : enough_rows)) break;
  }
  if (check.rows == 0) return check;

  const Vector weights = evidence.weights / evidence.weights.sum();
  const IndexVector labels = problem.labels(evidence.rows);
  const Vector alo_losses = row_losses(
      problem.loss, labels.data(),
      scores_of(problem, evidence.rows, B) + check.factor * rows_of(shifts, evidence.rows));
  check.alo_loss = weights.dot(alo_losses);
  check.refitted_loss = weights.dot(evidence.refitted_losses);
  const double gap = check.refitted_loss - check.alo_loss;
  const double noise =
      (weights.array() * ((evidence.refitted_losses - alo_losses).array() - gap)).matrix().norm();
  check.disagrees = !(std::abs(gap) <= standard_errors * noise +
                                           allowed_share * check.refitted_loss + negligible_loss);
  return check;
}

}  // namespace rmtfast::softmax
