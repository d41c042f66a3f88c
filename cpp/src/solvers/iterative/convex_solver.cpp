#include "solvers/iterative/convex_solver.hpp"

#include "base/report.hpp"

namespace rmtfast::iterative {
namespace {

constexpr Accuracy kStage{3e-2}, kSurvey{1e-3};
// A refit that stops early flatters its fold a little, and most at the first of these. Single
// rows can afford that, as a fold of them lacks other rows too, which works the other way.
constexpr Accuracy kRefit{1e-7, 3e-3}, kGroupRefit{1e-7, 2e-4};
// Of a fit that is returned, for X in float and in double; and of all others, if they are cheap.
constexpr Accuracy kFloatFit{1e-8}, kDoubleFit{1e-14}, kCheapFit{1e-10};
constexpr double kBatchBytes = 5e8;

double log_distance(double a, double b) { return std::fabs(std::log(a) - std::log(b)); }

}  // namespace

double ConvexSolver::Trail::distance(double z) const {
  double least = HUGE_VAL;
  for (const auto& [known, fit] : fits) least = std::min(least, log_distance(known, z));
  return least;
}

// The line in ln z through the two nearest fits, unless it would magnify their errors much.
Matrix ConvexSolver::Trail::near(double z) const {
  std::vector<double> known;
  for (const auto& [value, fit] : fits) known.push_back(value);
  std::stable_sort(known.begin(), known.end(),
                   [&](double a, double b) { return log_distance(a, z) < log_distance(b, z); });
  const Matrix& nearest = fits.at(known[0]);
  const double share =
      known.size() > 1 ? std::log(z / known[0]) / std::log(known[1] / known[0]) : 0;
  if (share == 0 || !(std::fabs(share) < 1.5)) return nearest;
  return (1 - share) * nearest + share * fits.at(known[1]);
}

void ConvexSolver::Trail::keep(double z, Matrix fit) {
  constexpr std::size_t kKept = 3;
  fits[z] = std::move(fit);
  if (fits.size() <= kKept) return;
  const double low = fits.begin()->first, high = fits.rbegin()->first;
  fits.erase(log_distance(low, z) > log_distance(high, z) ? low : high);
}

ConvexSolver::ConvexSolver(Outline outline, std::unique_ptr<Passes> passes)
    : outline_(std::move(outline)),
      passes_(std::move(passes)),
      in_float_(outline_, *passes_),
      in_double_(outline_, *passes_),
      surveyed_{surveyed_folds(), {}},
      whole_{IndexVector::Constant(1, -1), {}} {}

fit::SearchPlan ConvexSolver::plan() const {
  fit::SearchPlan plan;
  plan.surveys_few_folds = true;
  return plan;
}

// The fits that share their passes. Each has about ten arrays of floats as large as itself.
Index ConvexSolver::batch_size() const {
  const Index width = std::min<Index>(outline_.most_width, kBatchBytes / 40 / outline_.columns());
  const Index most = std::max<Index>(1, width / outline_.outputs);
  const Index batches = (outline_.folds() + most - 1) / most;
  return (outline_.folds() + batches - 1) / batches;
}

// Differences between two z on the same rows have little noise. Few columns cost no more than one.
IndexVector ConvexSolver::surveyed_folds() const {
  constexpr double kEnoughRows = 1000, kEnoughGroups = 5, kFreeColumns = 16,
                   kMostCoefficients = 2e7;
  const double folds = outline_.folds(), d = outline_.outputs;
  const double wanted = std::max({std::ceil(kEnoughRows * folds / outline_.rows), kFreeColumns / d,
                                  outline_.grouped * kEnoughGroups});
  const double affordable = std::max(1.0, kMostCoefficients / d / outline_.columns());
  const Index count = d == 1 ? folds : std::min({wanted, affordable, folds});
  // With a gap, folds follow each other in time.
  IndexVector chosen(count);
  for (Index k = 0; k < count; ++k) chosen[k] = (k + 0.5) * folds / count;
  return chosen;
}

// At a large z, a classifier's slopes can be smaller than what a rough fit leaves in its intercept,
// which would then decide the classes. Steps are cheap there.
Accuracy ConvexSolver::accuracy_at(double z, Accuracy usual) const {
  if (outline_.cheap) return kCheapFit;
  return outline_.classifies && z > 3 * outline_.typical_z() ? kFloatFit : usual;
}

// In float as far as that goes. Once floats have failed, they are not tried again.
Solved ConvexSolver::solve_batch(View<double> fits, const IndexVector& folds, double z,
                                 Accuracy accuracy) {
  Index spent = 0;
  if (outline_.floats && !outline_.cheap) {
    const bool enough = accuracy.tolerance >= kFloatFit.tolerance;
    Solved solved = in_float_.solve(fits, folds, z, enough ? accuracy : kFloatFit);
    spent = solved.report.iterations;
    if (solved.report.converged ? enough : spent == outline_.max_iterations) return solved;
    outline_.floats = solved.report.converged;
  }
  Solved solved = in_double_.solve(fits, folds, z, accuracy);
  solved.report.iterations += spent;
  return solved;
}

Solved ConvexSolver::solve(Matrix& fits, const IndexVector& folds, double z, Accuracy accuracy) {
  const Index d = outline_.outputs;
  Solved all{{}, Matrix(fits.rows(), Index{kTotals})};
  for (Index first = 0; first < folds.size(); first += batch_size()) {
    const Index count = std::min(batch_size(), folds.size() - first);
    const Solved batch = solve_batch(View<double>(fits).middleRows(first * d, count * d),
                                     folds.segment(first, count), z, accuracy);
    merge(all.report, batch.report);
    all.totals.middleRows(first * d, count * d) = batch.totals;
  }
  return all;
}

// A long way down is walked in stages, each solved roughly.
Solved ConvexSolver::follow(Trail& trail, double z, Accuracy accuracy) {
  constexpr double stride = 5, most_stages = 30;
  const auto solve_at = [&](double value, Accuracy wanted) {
    const bool cold = trail.fits.empty() || value > 100 * trail.fits.rbegin()->first;
    Matrix fits = cold ? outline_.null_fit().replicate(trail.folds.size(), 1) : trail.near(value);
    Solved solved = solve(fits, trail.folds, value, wanted);
    trail.keep(value, std::move(fits));
    return solved;
  };
  const double top = std::min(10 * outline_.typical_z(),
                              trail.fits.empty() ? HUGE_VAL : trail.fits.begin()->first / stride);
  const double span = std::log(top) - std::log(z);
  const double stages = std::min(most_stages, std::round(span / std::log(stride)));
  Index iterations = 0;
  for (Index k = 0; k < stages; ++k)
    iterations += solve_at(top * std::exp(-span * k / stages), kStage).report.iterations;
  Solved solved = solve_at(z, accuracy);
  solved.report.iterations += iterations;
  return solved;
}

// It stands for the fit to all rows.
Matrix ConvexSolver::surveyed_mean(const Matrix& fits) const {
  const Index d = outline_.outputs;
  Matrix sum = Matrix::Zero(d, fits.cols());
  Vector counts = Vector::Zero(d);
  for (Index k = 0; k < surveyed_.folds.size(); ++k) {
    const Vector fitted =
        (outline_.fixed_scores.col(surveyed_.folds[k]).array() == 0).cast<double>();
    sum += fitted.asDiagonal() * fits.middleRows(k * d, d);
    counts += fitted;
  }
  sum.array().colwise() /= counts.array().max(1.0);
  for (Index j = 0; j < d; ++j)
    if (counts[j] == 0) sum(j, outline_.columns()) = outline_.null_scores[j];
  return sum;
}

RobustFit ConvexSolver::figures(double z, MatrixRef fit, const Solved& fitted,
                                const Matrix& held_out) const {
  RobustFit result;
  result.z = z;
  const Matrix coefficients = outline_.coefficients_of(fit);
  result.coef = coefficients.topRows(coefficients.rows() - 1);
  result.intercept = coefficients.bottomRows(1).transpose();
  const Vector own = fitted.totals.colwise().sum(), held = held_out.colwise().sum();
  result.train_loss = own[kLoss] / (fitted.totals.rows() / outline_.outputs - own[kErrorsWeight]);
  result.loo_loss = held[kHeldLoss] / held[kHeldLossWeight];
  const bool counted = outline_.classifies && outline_.can_choose_z;
  result.loo_error_rate = counted ? held[kErrors] / held[kErrorsWeight] : std::nan("");
  result.refitted = true;
  result.report = fitted.report;
  result.doubtful = !result.report.converged;
  return result;
}

fit::Fits ConvexSolver::survey(VectorRef z, bool may_stop, Progress* progress) {
  fit::Fits fits;
  for (const double value : z) {
    const Solved solved = follow(surveyed_, value, accuracy_at(value, kSurvey));
    const Matrix whole = surveyed_mean(surveyed_.fits.at(value));
    fits.push_back(figures(value, whole, solved, solved.totals));
    if (outline_.outputs == 1 && !outline_.classifies) {
      for (const Index fold : surveyed_.folds)
        passes_->hold_out(value, fold, MatrixRef(surveyed_.fits.at(value)).middleRows(fold, 1));
      passes_->count(fits.back(), whole);
    }
    if (progress) progress->advance(outline_.outputs);
    if (may_stop && fits.size() > 2 && !solved.report.converged) break;
  }
  return fits;
}

Solved ConvexSolver::polish(double z) {
  if (surveyed_.distance(z) < std::min(whole_.distance(z), std::log(10.0)))
    whole_.keep(z, surveyed_mean(surveyed_.near(z)));
  const bool in_float = outline_.single_precision && outline_.floats && !outline_.cheap;
  return follow(whole_, z,
                {std::max(outline_.tolerance, (in_float ? kFloatFit : kDoubleFit).tolerance)});
}

RobustFit ConvexSolver::leave_one_out(double z) {
  const Index d = outline_.outputs, folds = outline_.folds();
  Progress progress("Refitting folds", 2 + folds);
  Solved whole = polish(z);
  progress.advance(2);
  const Matrix& fit = whole_.fits.at(z);
  Matrix held_out(folds * d, Index{kTotals}), fits;
  for (Index first = 0; first < folds; first += batch_size()) {
    const Index count = std::min(batch_size(), folds - first);
    fits = fit.replicate(count, 1);
    Solved refits = solve_batch(fits, IndexVector::LinSpaced(count, first, first + count - 1), z,
                                accuracy_at(z, outline_.grouped ? kGroupRefit : kRefit));
    refits.report.residual = 0;
    merge(whole.report, refits.report);
    held_out.middleRows(first * d, count * d) = refits.totals;
    for (Index k = 0; k < count; ++k)
      passes_->hold_out(z, first + k, MatrixRef(fits).middleRows(k * d, d));
    progress.advance(count);
  }
  RobustFit result = figures(z, fit, whole, held_out);
  passes_->count(result, fit);
  return result;
}

RobustFits ConvexSolver::coefficients(VectorRef z, const Matrix& start, Progress& progress) {
  if (start.size()) whole_.keep(z[0], outline_.fit_of(start));
  RobustFits fits;
  for (const double value : z) {
    merge(fits.report, polish(value).report);
    fits.coefficients.push_back(outline_.coefficients_of(whole_.fits.at(value)));
    progress.advance(outline_.outputs);
  }
  return fits;
}

}  // namespace rmtfast::iterative
