#include "solvers/softmax/solver.hpp"

#include "base/report.hpp"
#include "solvers/softmax/check.hpp"
#include "solvers/softmax/link.hpp"
#include "solvers/softmax/refits.hpp"

namespace rmtfast::softmax {

Solver::Solver(const fit::Problem& problem)
    : problem_(problem), newton_(problem_), fits_(problem_, newton_) {
  if (!problem.held_out.folds.are_single_rows()) folds_ = problem.refitted_folds();
}

// A small problem can afford to search between the grid's points.
fit::SearchPlan Solver::plan() const {
  constexpr double kSmallWork = 1e7;
  const double order = problem_.features.size() * (problem_.classes - 1.0);
  const bool small = newton_.is_dense() && !folds_ && problem_.rows() * order * order <= kSmallWork;
  return {small ? 1e-4 : 0};
}

// With m rows in each class, by how much a held-out row's margin grows with m, as a power of it:
// equation (S10). Two classes are a logistic fit, whose one score has no class of its own.
double Solver::stretch(const RobustFit& fit) const {
  const fit::HeldOut& held_out = problem_.given.held_out;
  if (problem_.classes == 2 || !held_out.has_equal_classes()) return 0;
  Matrix trained = Matrix::Zero(problem_.rows(), problem_.classes);
  newton_.add_scores(fits_.at(fit.z), kFloatAccuracy, trained);
  double margin = 0;
  for (Index c = 0; c < problem_.classes; ++c) margin += held_out.margin(c, trained.col(c));
  return held_out.flattened_stretch(fit.loo_scores, margin);
}

void Solver::count_errors(RobustFit& fit, const fit::HeldOut& held_out,
                          const fit::InterceptShift& shift) const {
  const double k = problem_.classes,
               at_zero = problem_.is_softmax() ? std::log(k) : k * std::log(2.0);
  fit.loo_loss = held_out.mean_loss(
      row_losses(problem_.loss, problem_.labels.data(), fit.loo_scores), at_zero);
  fit.loo_decisions = held_out.decisions(fit.loo_scores, shift, stretch(fit));
  fit.loo_error_rate = held_out.error_rate(fit.loo_decisions);
}

// With an intercept alone, the whole Hessian is diag π − ππᵀ, and its blocks are π(1 − π).
void Solver::count_steps(RobustFit& fit, double factor) const {
  const bool whole = newton_.is_dense();
  count_errors(fit, problem_.given.held_out, [=](const fit::Departure& d) {
    return factor * (d.gone * d.share - d.own) /
           (d.share * (whole ? 1 : 1 - d.share) * (1 - d.gone));
  });
}

RobustFit Solver::fit_at(double z, Tolerance tolerance) {
  const auto between_tasks = newton_.hold_blas();
  RobustFit fit;
  fit.z = z;
  fit.report = fits_.solve(z, tolerance);
  fit.train_loss = newton_.loss();
  const Matrix coefficients = problem_.features.coefficients(fits_.at(z));
  fit.coef = coefficients.topRows(coefficients.rows() - 1);
  fit.intercept = coefficients.bottomRows(1).transpose();
  if (folds_) {
    refit(fit, *folds_);
  } else {
    newton_.leave_one_out(fit.loo_scores);
    newton_.add_scores(fits_.at(z), tolerance.fixed, fit.loo_scores);
    count_steps(fit, 1);
    fit.doubtful = !fit.report.converged || !fit.loo_scores.allFinite();
  }
  fit.rounding_error = newton_.rounding_error();
  return fit;
}

// The better a fit follows its own rows, the more of a held-out score is the shift, which magnifies
// the fit's error. So the tolerance falls with the training loss.
fit::Fits Solver::survey(VectorRef z, bool may_stop, Progress* progress) {
  constexpr Tolerance kForDense{1e-15}, kForBlocks{kFloatAccuracy, 0, 5e-3};
  fit::Fits fits;
  for (const double value : z) {
    RobustFit& fit = fits.emplace_back(fit_at(value, newton_.is_dense() ? kForDense : kForBlocks));
    fit.loo_scores = fit.loo_decisions = Matrix();
    if (progress) progress->advance(problem_.classes);
    if (may_stop && fits.size() > 2 && !fit::is_sound(fit)) break;
  }
  return fits;
}

RobustFit Solver::leave_one_out(double z) { return fit_at(z, {newton_.full_accuracy()}); }

void Solver::check(RobustFit& fit) {
  const auto between_tasks = newton_.hold_blas();
  const Matrix& B = fits_.at(fit.z);
  const Check found = check_by_refits(problem_, newton_, B, fit.z, fit.loo_scores);
  fit.doubtful = found.disagrees;
  if (found.factor == 1) return;
  // c·(u − s) + s
  fit.loo_scores *= found.factor;
  newton_.add_scores((1 - found.factor) * B, kFloatAccuracy, fit.loo_scores);
  count_steps(fit, found.factor);
}

void Solver::refit(RobustFit& fit, const fit::HeldOut& held_out) {
  const auto between_tasks = newton_.hold_blas();
  Matrix scores = fit.loo_scores;
  Report refits = refit_folds(problem_, newton_, held_out.folds, fits_.at(fit.z), fit.z, scores);
  if (!refits.converged && !folds_) return;  // The fit keeps its one step, and stays in doubt.
  fit.loo_scores = std::move(scores);
  refits.residual = 0;
  merge(fit.report, refits);
  const bool coupled = problem_.is_softmax();
  const auto score_of = [=](double share) {
    return std::log(coupled ? share : share / (1 - share));
  };
  count_errors(fit, held_out, [&](const fit::Departure& d) {
    return score_of(d.share_left()) - score_of(d.share);
  });
  fit.refitted = true;
  fit.doubtful = !fit.report.converged;
}

RobustFits Solver::coefficients(VectorRef z, const Matrix& start, Progress& progress) {
  const auto between_tasks = newton_.hold_blas();
  if (start.size()) fits_.suggest(z[0], start);
  const Tolerance tolerance{std::max(newton_.full_accuracy(), problem_.given.tolerance)};
  RobustFits fits;
  for (const double value : z) {
    merge(fits.report, fits_.solve(value, tolerance));
    fit::warn_of_rounding(fits.report, value, newton_.rounding_error());
    fits.coefficients.push_back(problem_.features.coefficients(fits_.at(value)));
    progress.advance(problem_.classes);
  }
  return fits;
}

}  // namespace rmtfast::softmax
