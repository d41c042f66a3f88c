#include "solvers/convex/solver.hpp"

#include <algorithm>

#include "base/report.hpp"
#include "data/columns.hpp"
#include "data/squares.hpp"
#include "loss/consistency.hpp"
#include "rmtfast/head.hpp"
#include "solvers/convex/scales.hpp"

namespace rmtfast::convex {
namespace {

// At the caller's own targets, within a Newton step of the best constant fit.
void require_consistent(const Objective& objective) {
  if (dynamic_cast<const BuiltInLoss*>(objective.loss)) return;
  const double centre = objective.null_score();
  const Objective::Local local = objective.at(Vector::Constant(objective.y.size(), centre));
  const double step = local.slope.cwiseAbs().sum() / local.curvature.sum();
  const std::string mismatch =
      derivative_mismatch(*objective.loss, objective.y, centre, std::isnormal(step) ? step : 1);
  require(mismatch.empty(), mismatch);
}

// As z falls on separable data, the margins that matter close in on the kink of a margin loss,
// until rounding decides their side of it. This is the size of the scores over that distance.
double kink_condition(const Newton& newton) {
  const Loss& loss = *newton.objective().loss;
  if (!loss.is_margin() || loss.traits().kinks.empty()) return 0;
  const double distance = newton.local().slope.cwiseAbs().sum() / newton.local().curvature.sum();
  return distance >= 0 ? newton.solution().scores.cwiseAbs().maxCoeff() / distance : HUGE_VAL;
}

}  // namespace

Solver::Solver(const fit::Problem& problem)
    : problem_(problem),
      design_{problem.set.X},
      newtons_(problem.outputs),
      solved_(problem.outputs) {
  const sample::TrainingSet& set = problem.set;
  for (Index j = 0; j < problem.outputs; ++j) {
    objectives_.push_back(
        {problem.loss.get(), problem.targets(j), problem.held_out.shares, set.intercept});
    require_consistent(objectives_.back());
  }
  ColumnMoments columns = column_moments(set.X, set.weights, set.intercept);
  design_.centre = std::move(columns.mean);
  variances_ = columns.variance.cwiseProduct(problem.penalty.indicator());
  total_variance_ = variances_.sum();
  discount_wild_rows();
}

// A wild value drags its column's mean far from all other rows, and centring on that mean would
// cost them their digits. Such a column takes its centre and spread from the quantiles of a few
// rows.
void Solver::discount_wild_rows() {
  constexpr Index few = 15;
  constexpr double wild = 1e6;
  const Index n = design_.rows(), count = std::min(n, few), trimmed = count / 7;
  if (trimmed == 0) return;
  IndexVector rows(count);
  for (Index i = 0; i < count; ++i) rows[i] = i * n / count;
  const Design sample{design_.X.select_rows(rows)};
  Panel<double> panel;
  for_each_panel(design_.cols(), count, [&](Index first, Index width) {
    const View<double> block = panel.shape(count, width);
    sample.read(0, first, block);
    for (Index j = 0; j < width; ++j) {
      double* values = &block(0, j);
      std::sort(values, values + count);
      const double median = values[count / 2];
      const double spread = (values[count - 1 - trimmed] - values[trimmed]) / 2;
      const double bulk = spread * spread + (problem_.set.intercept ? 0 : median * median);
      if (bulk == 0 || variances_[first + j] < wild * bulk) continue;
      variances_[first + j] = bulk;
      if (problem_.set.intercept) design_.centre[first + j] = median;
    }
  });
}

void Solver::set_loss(const Loss& loss) {
  for (Objective& objective : objectives_) objective.loss = &loss;
  for (const auto& newton : newtons_)
    if (newton) newton->set_loss(loss);
}

Side& Solver::side() {
  if (side_) return *side_;
  const sample::TrainingSet& set = problem_.set;
  const IndexVector& free = problem_.penalty.free_columns();
  side_ = set.is_wide() ? dual_side(design_, set.intercept, free,
                                    dominant_columns(variances_, set.rows(), 1e6, 1e3))
                        : primal_side(design_, set.intercept, free);
  return *side_;
}

Newton& Solver::newton(Index column) {
  std::unique_ptr<Newton>& newton = newtons_[column];
  if (!newton)
    newton = std::make_unique<Newton>(side(), objectives_[column], problem_.mixed_precision);
  return *newton;
}

// Half the mean ℓ″ of the best constant fit, which is 1 for the squared loss.
double Solver::null_curvature() const {
  double curvature = 0;
  for (const Objective& objective : objectives_) {
    const Vector scores = Vector::Constant(objective.y.size(), objective.null_score());
    curvature += objective.at(scores).curvature.sum() / (2 * problem_.outputs);
  }
  return curvature > 0 && std::isfinite(curvature) ? curvature : 1;
}

search::Range Solver::range() {
  sample::TrainingSet slopes = problem_.set;
  slopes.Y.resize(problem_.rows(), problem_.outputs);
  for (Index j = 0; j < problem_.outputs; ++j) {
    const Objective& objective = objectives_[j];
    const Vector scores = Vector::Constant(objective.y.size(), objective.null_score());
    slopes.Y.col(j) = objective.at(scores).slope.cwiseQuotient(objective.weights);
  }
  return default_range(std::move(slopes), variances_, total_variance_, null_curvature());
}

// Every trial costs a factorisation, so a large problem settles for 1% in z. No z is negligible if
// a fit can interpolate; and on separable classes, a fit at so small a z takes many steps.
fit::SearchPlan Solver::plan() const {
  constexpr double kLargeWork = 1e7, kNegligibleShare = 1e-3;
  const sample::TrainingSet& set = problem_.set;
  const double work = 1.0 * set.rows() * set.X.cols() * set.order();
  fit::SearchPlan plan{work < kLargeWork ? 1e-4 : 1e-2, !problem_.loss->traits().kinks.empty()};
  if (set.is_wide() || problem_.loss->is_margin()) return plan;
  const auto variances = variances_.array();
  plan.negligible_z = kNegligibleShare * null_curvature() *
                      (variances > kLeastSquare).select(variances, HUGE_VAL).minCoeff();
  return plan;
}

// A share of the mean eigenvalue of the Hessian of the constant fit.
double Solver::guessed_z() const {
  constexpr double share = 0.01;
  return share * null_curvature() * (total_variance_ > 0 ? total_variance_ : 1) /
         problem_.set.order();
}

// Under a margin loss with kinks, a long jump in z can take a step for each sample that changes
// piece. If a few steps do not manage it, the way down is walked in stages.
Report Solver::approach(Newton& newton, double z, const Vector& start) const {
  constexpr double stage = 10;
  constexpr Index quick = 20, most_stages = 24;
  const Index most = problem_.max_iterations;
  const Loss& loss = *newton.objective().loss;
  const bool kinked = loss.is_margin() && !loss.traits().kinks.empty();
  if (!kinked || most <= quick || newton.solved_above(z) < 3 * stage * z)
    return newton.solve(z, most, start);
  const Report attempt = newton.solve(z, quick, start);
  if (attempt.converged) return attempt;
  Index iterations = attempt.iterations;
  double above = std::min(newton.solved_above(z), null_curvature() * total_variance_);
  for (Index k = 0; k < most_stages && (above /= stage) > 2 * z; ++k) {
    const Report step = newton.solve(above, most);
    iterations += step.iterations;
    if (!step.converged) break;
  }
  Report report = newton.solve(z, most);
  report.iterations += iterations;
  return report;
}

// For a column that has no solver: the scores of its fit nearest to z, if it has had any.
Vector Solver::resume(Index column, double z) {
  const std::map<double, Vector>& known = solved_[column];
  if (newtons_[column] || known.empty()) return {};
  const auto nearer = [x = std::log(z)](const auto& a, const auto& b) {
    return std::fabs(a.first - x) < std::fabs(b.first - x);
  };
  Move nearest{std::min_element(known.begin(), known.end(), nearer)->second};
  side().score(nearest);
  return nearest.scores;
}

std::pair<Report, double> Solver::solve(Index column, double z, Vector start) {
  const bool takes_turns = problem_.has_many_scores();
  if (takes_turns && !newtons_[column]) {
    for (auto& other : newtons_) other.reset();
    side().user = nullptr;
  }
  if (start.size() == 0) start = resume(column, z);
  const Report report = approach(newton(column), z, start);
  if (takes_turns && report.converged)
    solved_[column][std::log(z)] = newton(column).solution().coef;
  // Rounding errors have random signs. A margin loss turns absolute errors in scores of up to
  // about 30 into relative ones in its derivatives.
  const double growth = (objectives_[column].loss->is_margin() ? 30 : 4) / std::sqrt(side().size());
  const double rounding = std::numeric_limits<double>::epsilon() *
                          std::max(growth * side().condition(), kink_condition(newton(column)));
  return {report, report.converged ? std::max(rounding, report.residual) : rounding};
}

Matrix Solver::uncentred(Matrix coefs) {
  Matrix result = side().coefficients(std::move(coefs));
  const Index p = design_.cols();
  for (Index k = 0; k < result.cols(); ++k)
    result(p, k) -= design_.centre.dot(result.col(k).head(p));
  return result;
}

// A column goes through all z before the next begins, since they share one preconditioner.
fit::Fits Solver::fit_columns(VectorRef z, bool all_arrays, Progress* progress) {
  const Index n = problem_.rows(), p = design_.cols(), d = problem_.outputs;
  require_memory(8.0 * z.size() * d * ((all_arrays ? 6.0 : 1.0) * n + 2.0 * p),
                 join("a path of ", z.size(), " fits"));
  Vector margins = Vector::Zero(z.size());
  fit::Fits fits(z.size());
  for (RobustFit& fit : fits) {
    fit.loo_scores.resize(n, d);
    if (!all_arrays) continue;
    fit.scores = fit.kappa = fit.leverage = Matrix::Zero(n, d);
    fit.doubtful_samples.resize(n, d);
  }
  Matrix coefs(side().size(), z.size() * d);
  for (Index j = 0; j < d; ++j) {
    for (Index k = 0; k < z.size(); ++k) {
      RobustFit& fit = fits[k];
      const auto [report, rounding] = solve(j, z[k]);
      const Move& solution = newton(j).solution();
      const Alo alo = leave_out(side(), newton(j), problem_.held_out, problem_.max_iterations);
      merge(fit.report, report);
      merge(fit.report, alo.refits);
      fit.rounding_error = std::max(fit.rounding_error, rounding);
      fit.train_loss += objectives_[j].losses(solution.scores).sum();
      fit.doubtful = fit.doubtful || alo.doubtful || !report.converged;
      fit.loo_scores.col(j) = alo.scores;
      margins[k] += trained_margin(j);
      coefs.col(k * d + j) = solution.coef;
      if (all_arrays) {
        fit.scores.col(j) = solution.scores;
        fit.kappa.col(j) = alo.kappa;
        fit.leverage.col(j) = alo.leverage;
        fit.doubtful_samples.col(j) = alo.doubtful_samples;
      }
      if (progress) progress->advance();
    }
  }
  coefs = uncentred(std::move(coefs));
  for (Index k = 0; k < z.size(); ++k) {
    RobustFit& fit = fits[k];
    fit.z = z[k];
    fit.coef = coefs.block(0, k * d, p, d);
    fit.intercept = coefs.row(p).segment(k * d, d);
    count_errors(fit, problem_.held_out, margins[k], false);
    if (!all_arrays) fit.loo_scores = fit.loo_decisions = Matrix();
  }
  return fits;
}

// With many scores it takes a few z at a time, and keeps only their figures.
fit::Fits Solver::survey(VectorRef z, bool, Progress* progress) {
  if (!problem_.has_many_scores()) return fit_columns(z, true, progress);
  constexpr Index kHeldScores = Index{1} << 22;
  const Index run = std::max<Index>(1, kHeldScores / (problem_.rows() * problem_.outputs));
  fit::Fits fits;
  for (Index first = 0; first < z.size(); first += run)
    for (RobustFit& fit :
         fit_columns(z.segment(first, std::min(run, z.size() - first)), false, progress))
      fits.push_back(std::move(fit));
  return fits;
}

RobustFit Solver::leave_one_out(double z) {
  return std::move(fit_columns(Vector::Constant(1, z), true, nullptr)[0]);
}

RobustFits Solver::coefficients(VectorRef z, const Matrix& start, Progress& progress) {
  const Index p = design_.cols(), d = problem_.outputs;
  const Matrix near =
      start.size() ? predict(design_.X, start.topRows(p), start.row(p).transpose()) : Matrix(0, d);
  RobustFits fits;
  Matrix coefs(side().size(), z.size() * d);
  for (Index j = 0; j < d; ++j) {
    for (Index k = 0; k < z.size(); ++k) {
      const auto [report, rounding] = solve(j, z[k], k == 0 ? Vector(near.col(j)) : Vector());
      merge(fits.report, report);
      fit::warn_of_rounding(fits.report, z[k], rounding);
      coefs.col(k * d + j) = newton(j).solution().coef;
      progress.advance();
    }
  }
  coefs = uncentred(std::move(coefs));
  for (Index k = 0; k < z.size(); ++k) fits.coefficients.push_back(coefs.middleCols(k * d, d));
  return fits;
}

}  // namespace rmtfast::convex
