#include "sample/softmax/refits.hpp"

#include "base/report.hpp"

namespace rmtfast::softmax {
namespace {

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

}  // namespace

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

}  // namespace rmtfast::softmax
