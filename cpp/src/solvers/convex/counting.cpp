// The scalar solver's held-out figures, from its steps or from refits.
#include "solvers/convex/counting.hpp"

#include "base/report.hpp"
#include "search/bracketed.hpp"
#include "solvers/convex/solver.hpp"

namespace rmtfast::convex {
namespace {

// The fit with an intercept alone to targets of which `share` are +1, and the others −1.
struct ConstantFit {
  ConstantFit(const Loss& loss, double share) {
    constexpr double kReach = 40, signs[2] = {1, -1};
    const auto slope_at = [&](double s) {
      const double scores[2] = {s, s};
      loss.evaluate(2, signs, scores, nullptr, slopes, curvatures);
      return share * slopes[0] + (1 - share) * slopes[1];
    };
    const search::Point low{-kReach, slope_at(-kReach)}, high{kReach, slope_at(kReach)};
    score = low.value < 0 && high.value > 0 ? search::find_root(slope_at, low, high, 1e-13) : 0;
    slope_at(score);
  }

  // One Newton step without the fold.
  double step(const fit::Departure& d) const {
    const double others = d.gone - d.own;
    return (d.own * slopes[0] + others * slopes[1]) /
           ((d.share - d.own) * curvatures[0] + (1 - d.share - others) * curvatures[1]);
  }

  double score, slopes[2], curvatures[2];
};

}  // namespace

double constant_score(const Loss& loss, double share) {
  return loss.is_softmax() ? std::log(share) : ConstantFit(loss, share).score;
}

// A piecewise quadratic loss is like ridge, whose scores grow in proportion to their class.
double Solver::trained_margin(Index column) {
  const Loss& loss = *objectives_[0].loss;
  const bool flattens = loss.is_margin() && loss.traits().kinks.empty();
  if (!flattens || problem_.outputs == 1 || !problem_.held_out.has_equal_classes()) return 0;
  return problem_.held_out.margin(column, newton(column).solution().scores);
}

void Solver::count_errors(RobustFit& fit, const fit::HeldOut& held_out, double margin,
                          bool all_refitted) const {
  const Loss& loss = *objectives_[0].loss;
  Vector row_losses = Vector::Zero(held_out.count());
  for (Index j = 0; j < problem_.outputs; ++j)
    row_losses += objectives_[j].row_losses(fit.loo_scores.col(j));
  const double one = 1, zero = 0;
  double at_zero = 0;
  if (held_out.classifies()) loss.evaluate(1, &one, &zero, &at_zero, nullptr, nullptr);
  fit.loo_loss = held_out.mean_loss(row_losses, at_zero * problem_.outputs);
  fit.loo_error_rate = std::nan("");
  if (!held_out.classifies()) return;

  std::vector<ConstantFit> constants;
  for (const double share : held_out.class_shares) constants.emplace_back(loss, share);
  const auto shift = [&](const fit::Departure& d) {
    if (!all_refitted && !is_refitted(held_out, d.fold)) return constants[d.c].step(d);
    return ConstantFit(loss, d.share_left()).score - constants[d.c].score;
  };
  const double stretch = held_out.flattened_stretch(fit.loo_scores, margin);
  fit.loo_decisions = held_out.decisions(fit.loo_scores, shift, stretch);
  fit.loo_error_rate = held_out.error_rate(fit.loo_decisions);
}

// A fold without which a margin loss has no minimum keeps its one step. Its rows are lone. If a
// refit does not converge, the fit stays as it was, and in doubt.
void Solver::refit(RobustFit& fit, const fit::HeldOut& held_out) {
  Matrix scores = fit.loo_scores;
  double margin = 0;
  for (Index j = 0; j < problem_.outputs; ++j) {
    solve(j, fit.z);
    margin += trained_margin(j);
    for (Index k = 0; k < held_out.folds.count(); ++k) {
      const fit::Fold fold = held_out.folds[k];
      if (!objectives_[j].has_minimum_without(fold.left_out)) continue;
      const Newton::Refit refit = newton(j).refit_without(fold.left_out, problem_.max_iterations);
      if (!refit.report.converged) return;
      for (const Index row : fold.scored) scores(row, j) = refit.solution.scores[row];
    }
  }
  fit.loo_scores = std::move(scores);
  count_errors(fit, held_out, margin, true);
  fit.doubtful_samples.setZero();
  fit.refitted = true;
  fit.doubtful = false;
}

}  // namespace rmtfast::convex
