#include "sample/robust/problem.hpp"

#include <cmath>
#include <limits>

#include "base/report.hpp"
#include "data/centred_rows.hpp"
#include "data/column_moments.hpp"
#include "data/squares.hpp"
#include "loss/consistency.hpp"
#include "sample/ridge/reduction.hpp"
#include "sample/robust/large_columns.hpp"
#include "sample/robust/scales.hpp"

namespace rmtfast::robust {
namespace {

void require_fittable(const Loss& loss) {
  const Loss::Traits& traits = loss.traits();
  const std::string nearest = !traits.smooth_relative.empty() ? traits.smooth_relative
                              : loss.is_margin()              ? "squared_hinge"
                                                              : "huber";
  require(traits.differentiable, "loss must be differentiable to be fitted from a sample, but '",
          traits.name, "' is not: the nearest one that is, is '", nearest, "'");
}

void require_signs(const Loss& loss, MatrixRef Y) {
  for (Index i = 0; i < Y.rows(); ++i) {
    for (Index j = 0; j < Y.cols(); ++j) {
      require(std::fabs(Y(i, j)) == 1, "y must be -1 or +1 for the ", loss.traits().name,
              " loss, but row ", i, " holds ", Y(i, j));
    }
  }
}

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

template <class T>
MatrixOf<T> spread_rows(const MatrixOf<T>& values, const IndexVector& rows, Index n) {
  MatrixOf<T> all = MatrixOf<T>::Zero(n, values.cols());
  for (Index i = 0; i < rows.size(); ++i) all.row(rows[i]) = values.row(i);
  return all;
}

Vector pick_rows(MatrixRef values, Index column, const IndexVector& rows) {
  Vector picked(rows.size());
  for (Index i = 0; i < rows.size(); ++i) picked[i] = values(rows[i], column);
  return picked;
}

// For each row, the first column with the largest score so far.
struct Leaders {
  explicit Leaders(Index n)
      : scores(Vector::Constant(n, -HUGE_VAL)), columns(IndexVector::Zero(n)) {}

  void challenge(Index column, const Vector& challengers) {
    for (Index i = 0; i < scores.size(); ++i)
      if (challengers[i] > scores[i]) scores[i] = challengers[i], columns[i] = column;
  }

  Vector scores;
  IndexVector columns;
};

}  // namespace

void warn_of_rounding(Report& report, double z, double error) {
  if (error <= kTolerableRounding || !report.warnings.empty()) return;
  report.warnings.push_back(rounding_warning(z, error, "the fit", kDependentData));
}

void require_room(const sample::TrainingSet& set, bool default_grid) {
  const Index order = set.order();
  require_memory((set.is_wide() ? 16.0 : 8.0) * order * order,
                 join("a ", order, " x ", order, " Hessian"));
  if (default_grid) sample::require_workspace(set, sample::gains_from_floats(set.X));
}

Problem::Problem(const Data& X, std::pair<sample::TrainingSet, sample::RowSplit> checked,
                 const RobustOptions& options)
    : all_(X),
      options_(options),
      set_(std::move(checked.first)),
      rows_(std::move(checked.second)),
      held_out_(set_, rows_.kept, X.rows(), options),
      design_{set_.X} {}

Problem::Problem(const Data& X, MatrixRef Y, const Loss& loss, const RobustOptions& options)
    : Problem(X,
              sample::checked_training_set(
                  {X, Y.eigen(), options.sample_weight, options.fit_intercept}, "y"),
              options) {
  require_fittable(loss);
  if (loss.is_margin()) require_signs(loss, Y);
  require_no_underflow("y", Y, false, Y.eigen().cwiseAbs2().mean());
  require(options.max_iterations > 0, "max_iterations must be at least 1, but is ",
          options.max_iterations);
  require_room(set_, false);
  for (Index j = 0; j < Y.cols(); ++j) {
    objectives_.push_back({&loss, set_.Y.col(j), set_.shares(), set_.intercept});
    const Vector& y = objectives_.back().y;
    require(!loss.is_margin() || !set_.intercept || y.minCoeff() < y.maxCoeff(),
            "y must hold both classes with positive weight, but holds only ", y[0]);
    require_consistent(objectives_.back());
  }
  if (rows_.dropped.size()) require_finite_data("X", X);
  ColumnMoments columns = column_moments(set_.X, set_.weights, set_.intercept);
  design_.centre = std::move(columns.mean);
  variances_ = std::move(columns.variance);
  total_variance_ = variances_.sum();
  discount_wild_rows();
  solvers_.resize(Y.cols());
  frugal_coefs_.resize(Y.cols());
}

// A wild value drags its column's mean far from all other rows, and centring on that mean would
// cost them their digits. Such a column takes its centre and spread from the quantiles of a few
// rows.
void Problem::discount_wild_rows() {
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
      const double bulk = spread * spread + (options_.fit_intercept ? 0 : median * median);
      if (bulk == 0 || variances_[first + j] < wild * bulk) continue;
      variances_[first + j] = bulk;
      if (options_.fit_intercept) design_.centre[first + j] = median;
    }
  });
}

void Problem::set_loss(const Loss& loss) {
  for (Objective& objective : objectives_) objective.loss = &loss;
  for (const auto& solver : solvers_)
    if (solver) solver->set_loss(loss);
}

Side& Problem::side() {
  if (side_) return *side_;
  side_ = set_.is_wide()
              ? dual_side(design_, set_.intercept, large_columns(variances_, set_.rows()))
              : primal_side(design_, set_.intercept);
  return *side_;
}

Newton& Problem::solver(Index column) {
  std::unique_ptr<Newton>& solver = solvers_[column];
  if (!solver)
    solver = std::make_unique<Newton>(side(), objectives_[column], options_.mixed_precision);
  return *solver;
}

// Half the mean ℓ″ of the best constant fit, which is 1 for the squared loss.
double Problem::null_curvature() const {
  double curvature = 0;
  for (const Objective& objective : objectives_) {
    const Vector scores = Vector::Constant(objective.y.size(), objective.null_score());
    curvature += objective.at(scores).curvature.sum() / (2 * outputs());
  }
  return curvature > 0 && std::isfinite(curvature) ? curvature : 1;
}

search::Range Problem::range() const {
  sample::TrainingSet slopes = set_;
  for (Index j = 0; j < outputs(); ++j) {
    const Objective& objective = objectives_[j];
    const Vector scores = Vector::Constant(objective.y.size(), objective.null_score());
    slopes.Y.col(j) = objective.at(scores).slope.cwiseQuotient(objective.weights);
  }
  return default_range(std::move(slopes), variances_, total_variance_, null_curvature());
}

double Problem::negligible_z() const {
  constexpr double share = 1e-3;
  if (set_.is_wide()) return HUGE_VAL;
  const auto variances = variances_.array();
  return share * null_curvature() *
         (variances > kLeastSquare).select(variances, HUGE_VAL).minCoeff();
}

// A share of the mean eigenvalue of the Hessian of the constant fit.
double Problem::guessed_z() const {
  constexpr double share = 0.01;
  return share * null_curvature() * (total_variance_ > 0 ? total_variance_ : 1) / set_.order();
}

std::vector<std::string> Problem::held_out_warnings() const {
  std::vector<std::string> warnings = sample::centring_warnings(set_);
  if (std::string lone = held_out_.warning(); !lone.empty()) warnings.push_back(std::move(lone));
  return warnings;
}

// Under a margin loss with kinks, a long jump in z can take a step for each sample that changes
// piece. If a few steps do not manage it, the way down is walked in stages.
Report Problem::approach(Newton& newton, double z, const Vector& start) const {
  constexpr double stage = 10;
  constexpr Index quick = 20, most_stages = 24;
  const Index most = options_.max_iterations;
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
Vector Problem::resume(Index column, double z) {
  const std::map<double, Vector>& known = frugal_coefs_[column];
  if (solvers_[column] || known.empty()) return {};
  const auto nearer = [x = std::log(z)](const auto& a, const auto& b) {
    return std::fabs(a.first - x) < std::fabs(b.first - x);
  };
  Move nearest{std::min_element(known.begin(), known.end(), nearer)->second};
  side().score(nearest);
  return nearest.scores;
}

std::pair<Report, double> Problem::solve(Index column, double z, MatrixRef start) {
  require(start.size() == 0 || (start.rows() == all_.rows() && start.cols() == outputs()),
          "start must be empty or have the shape of y, but has shape (", start.rows(), ", ",
          start.cols(), ")");
  require_finite("start", start);
  if (frugal_ && !solvers_[column]) {
    for (auto& other : solvers_) other.reset();
    side().user = nullptr;
  }
  const Vector near = start.size() ? pick_rows(start, column, rows_.kept) : resume(column, z);
  const Report report = approach(solver(column), z, near);
  if (frugal_ && report.converged)
    frugal_coefs_[column][std::log(z)] = solver(column).solution().coef;
  // Rounding errors have random signs. A margin loss turns absolute errors in scores of up to
  // about 30 into relative ones in its derivatives.
  const double growth = (objectives_[column].loss->is_margin() ? 30 : 4) / std::sqrt(side().size());
  const double rounding = std::numeric_limits<double>::epsilon() *
                          std::max(growth * side().condition(), kink_condition(solver(column)));
  return {report, report.converged ? std::max(rounding, report.residual) : rounding};
}

// A column goes through all z before the next begins, since they share one preconditioner.
std::vector<RobustFit> Problem::fit(VectorRef z, MatrixRef start, Progress* progress) {
  const Index n = rows_.kept.size(), d = outputs(), width = frugal_ ? 1 : d;
  require_memory(8.0 * z.size() * (5.0 * all_.rows() * width + 2.0 * all_.cols() * d),
                 join("a path of ", z.size(), " fits"));
  std::vector<RobustFit> fits(z.size());
  std::vector<Leaders> leaders(d > 1 ? z.size() : 0, Leaders(d > 1 ? n : 0));
  for (Index j = 0; j < d; ++j) {
    for (Index k = 0; k < z.size(); ++k) {
      RobustFit& fit = fits[k];
      if (j == 0) {
        fit.z = z[k];
        fit.coef.resize(side().size(), d);
        fit.scores = fit.alo_scores = fit.kappa = Matrix::Zero(n, frugal_ ? 0 : d);
        fit.leverage.setZero(n, width);
        fit.doubtful_samples.setZero(n, width);
      }
      const auto [report, rounding] = solve(j, z[k], start);
      const Alo alo = leave_out(side(), solver(j), held_out_, options_.max_iterations);
      merge(fit.report, report);
      merge(fit.report, alo.refits);
      fit.rounding_error = std::max(fit.rounding_error, rounding);
      fit.coef.col(j) = solver(j).solution().coef;
      if (frugal_) {
        fit.leverage = fit.leverage.cwiseMax(alo.leverage);
        fit.doubtful_samples = fit.doubtful_samples.array() || alo.doubtful_samples.array();
      } else {
        fit.scores.col(j) = solver(j).solution().scores;
        fit.alo_scores.col(j) = alo.scores;
        fit.kappa.col(j) = alo.kappa;
        fit.leverage.col(j) = alo.leverage;
        fit.doubtful_samples.col(j) = alo.doubtful_samples;
      }
      fit.train_loss += solver(j).objective().losses(solver(j).solution().scores).sum();
      fit.alo_loss += alo.loss;
      fit.doubtful = fit.doubtful || alo.doubtful || !report.converged;
      if (d > 1) leaders[k].challenge(j, alo.scores);
      if (j == d - 1)
        fit.alo_error_rate = d > 1 ? error_rate(leaders[k].columns) : error_rate(alo.scores);
      if (progress) progress->advance();
    }
  }
  return fits;
}

RobustFit Problem::fit_at(double z, MatrixRef start) {
  return std::move(fit(Eigen::Map<const Vector>(&z, 1), start)[0]);
}

double Problem::error_rate(const Vector& scores) const {
  const Vector &y = objectives_[0].y, &weights = objectives_[0].weights;
  const bool margin = objectives_[0].loss->is_margin();
  const double low = margin ? -1 : y.minCoeff(), high = margin ? 1 : y.maxCoeff();
  if (low == high || (y.array() != low && y.array() != high).any()) return std::nan("");
  double wrong = 0;
  for (Index i = 0; i < y.size(); ++i)
    wrong += weights[i] * ((scores[i] > low / 2 + high / 2) != (y[i] == high));
  return wrong;
}

double Problem::error_rate(const IndexVector& guesses) const {
  Leaders truth(guesses.size());
  for (Index j = 0; j < outputs(); ++j) truth.challenge(j, objectives_[j].y);
  double wrong = 0;
  for (Index i = 0; i < guesses.size(); ++i)
    wrong += objectives_[0].weights[i] * (truth.columns[i] != guesses[i]);
  return wrong;
}

Matrix Problem::coefficients(Matrix coefs) {
  Matrix result = side().coefficients(std::move(coefs));
  const Index p = all_.cols();
  for (Index k = 0; k < result.cols(); ++k)
    result(p, k) -= design_.centre.dot(result.col(k).head(p));
  return result;
}

Matrix Problem::all_scores(const Matrix& scores, MatrixRef coefficients) const {
  if (rows_.dropped.size() == 0) return scores;
  const Index p = all_.cols();
  Matrix all = spread_rows(scores, rows_.kept, all_.rows());
  const Matrix predicted =
      multiply({all_.select_rows(rows_.dropped)}, coefficients.middleRows(0, p));
  for (Index k = 0; k < all.cols(); ++k)
    for (Index i = 0; i < rows_.dropped.size(); ++i)
      all(rows_.dropped[i], k) = predicted(i, k) + coefficients(p, k);
  return all;
}

void Problem::publish(std::vector<RobustFit>& fits) {
  const Index n = all_.rows(), p = all_.cols(), d = outputs(), count = fits.size();
  Matrix coefs(side().size(), count * d);
  for (Index k = 0; k < count; ++k) coefs.middleCols(k * d, d) = fits[k].coef;
  coefs = coefficients(std::move(coefs));
  for (Index k = 0; k < count; ++k) {
    RobustFit& fit = fits[k];
    fit.coef = coefs.block(0, k * d, p, d);
    fit.intercept = coefs.row(p).segment(k * d, d);
    if (rows_.dropped.size() == 0) continue;
    for (Matrix* values : {&fit.scores, &fit.alo_scores, &fit.kappa, &fit.leverage})
      *values = spread_rows(*values, rows_.kept, n);
    fit.doubtful_samples = spread_rows(fit.doubtful_samples, rows_.kept, n);
    if (fit.scores.size() == 0) continue;
    const Matrix predicted =
        all_scores(Matrix::Zero(rows_.kept.size(), d), coefs.middleCols(k * d, d));
    fit.scores += predicted;
    fit.alo_scores += predicted;
  }
}

}  // namespace rmtfast::robust
