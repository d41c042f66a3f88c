#include "solvers/softmax/refits.hpp"

#include "base/report.hpp"

namespace rmtfast::softmax {

// The other rows keep their weights, so n·z stays as it was. The intercept of a class that is lost
// has no minimum, and starts where it no longer matters.
Report refit(const Problem& problem, Newton& newton, const IndexVector& left_out, Matrix& B,
             double z, double reduction) {
  Vector weights = problem.shares;
  for (const Index row : left_out) weights[row] = 0;
  const VectorOf<bool> lost = problem.given.held_out.classes_lost(left_out);
  for (Index c = 0; problem.set.intercept && c < problem.classes; ++c) {
    if (!lost[c]) continue;
    B.col(c).setZero();
    B(B.rows() - 1, c) = fit::kAbsentClassScore;
  }
  return newton.solve(B, z, weights,
                      {newton.is_dense() ? kDoubleAccuracy : kFloatAccuracy, reduction});
}

Report refit_folds(const Problem& problem, Newton& newton, const fit::Folds& folds, const Matrix& B,
                   double z, Matrix& scores) {
  const double reduction = newton.is_dense() ? 1e-9 : 3e-5;
  Report report;
  scores.resize(problem.rows(), problem.classes);
  for (Index k = 0; k < folds.count(); ++k) {
    const fit::Fold fold = folds[k];
    Matrix refitted = B;
    merge(report, refit(problem, newton, fold.left_out, refitted, z, reduction));
    const Matrix own = scores_of(problem, fold.scored, refitted);
    for (Index i = 0; i < fold.scored.size(); ++i) scores.row(fold.scored[i]) = own.row(i);
  }
  return report;
}

}  // namespace rmtfast::softmax
