#include "rmtfast/ridge.hpp"

#include "base/checks.hpp"
#include "base/report.hpp"

#include "data/design.hpp"
#include "fit/penalty.hpp"
#include "rmtfast/head.hpp"
#include "solvers/ridge/kept_leverages.hpp"
#include "solvers/ridge/solver.hpp"

namespace rmtfast {
namespace {

using namespace sample;

// The classes that Y codes.
fit::Classes ridge_classes(MatrixRef Y, const IndexVector& kept) {
  const fit::Classes classes = fit::Classes::coded_in(Y);
  const double other = Y.cols() > 1 && Y.eigen().row(kept[0]).minCoeff() == 0 ? 0 : -1;
  for (Index c = 0, first = classes.count - Y.cols(); c < Y.cols(); ++c) {
    for (const Index i : kept) {
      require(Y(i, c) == (classes.labels[i] == first + c ? 1 : other),
              "Y must be one-hot, or ±1, to classify, but row ", i, " holds ", Y(i, c));
    }
  }
  return classes;
}

Matrix kept_rows(MatrixRef all, const IndexVector& kept) {
  Matrix rows(kept.size(), all.cols());
  Data(all, nullptr).source().read({0, kept.data()}, 0, View<double>(rows));
  return rows;
}

// The iterative solver may have united the groups.
const fit::HeldOut& rules_in_force(const Ridge::State& state) {
  const lanczos::Solver* const iterative = state.iterative();
  return iterative ? iterative->rules() : state.held_out;
}

// A problem that is made from one with a reduction shares it.
SolverMethod inherited_method(const Ridge::State& state) {
  return state.iterative() ? state.method : SolverMethod::direct;
}

// Of the kept rows. A fit with an intercept alone gives each column its mean.
Matrix kept_decisions(const Ridge::State& state, MatrixRef scores) {
  const Matrix& Y = state.solver.set().Y;
  require(state.held_out.classifies(), "errors can be counted only with RidgeOptions::classify");
  require(scores.rows() == state.X.rows() && scores.cols() == Y.cols(),
          "loo_scores must have the shape of Y, but has shape (", scores.rows(), ", ",
          scores.cols(), ")");
  const double span = Y.cols() == 1 ? 2 : 1 - Y.row(0).minCoeff();
  return rules_in_force(state).decisions(
      kept_rows(scores, state.held_out.rows.kept),
      [=](const fit::Departure& d) { return span * (d.share_left() - d.share); });
}

void require_grid(const Vector& z, Index numbers_per_z) {
  require_positive("z", z);
  require_memory(8.0 * z.size() * numbers_per_z, join("results at ", z.size(), " values of z"));
}

RidgeFit reported_fit(const Ridge::State& state, const Shifts& shifts) {
  const bool each = shifts.span < state.solver.set().Y.cols();
  auto iterated =
      state.iteratively([&](const lanczos::Solver& s) { return s.fit(shifts.z, each); });
  if (iterated) return std::move(*iterated);
  Coefficients solved = state.solver.coefficients(shifts);
  RidgeFit fit{std::move(solved.coef), std::move(solved.intercept), {}};
  warn_of_rounding(fit.report, "the coefficients", shifts.z, solved.rounding);
  return fit;
}

// Rows of zero weight get the predictions of the whole fit.
LeaveOneOut iterated_scores(const Ridge::State& state, const lanczos::Solver& solver,
                            const Vector& z) {
  const RowSplit& rows = state.held_out.rows;
  LeaveOneOut result = solver.leave_one_out(z);
  if (rows.dropped.size() == 0) return result;
  Matrix all = Matrix::Constant(state.X.rows(), result.scores.cols(), std::nan(""));
  all(rows.kept, Eigen::all) = result.scores;
  if (result.report.converged) {
    const RidgeFit fit = solver.fit(z, false);
    merge(result.report, fit.report);
    if (fit.report.converged)
      all(rows.dropped, Eigen::all) =
          rmtfast::predict(state.X.select_rows(rows.dropped), fit.coef, fit.intercept);
  }
  result.scores = std::move(all);
  return result;
}

}  // namespace

Ridge::State::State(Data X, fit::HeldOut held_out, RidgeSolver solver, SolverMethod method)
    : X(std::move(X)),
      held_out(std::move(held_out)),
      solver(std::move(solver)),
      method(method),
      chosen_iterative(lanczos::Solver::chosen(method, this->solver.set(), this->held_out)) {}

const lanczos::Solver* Ridge::State::iterative() const {
  return chosen_iterative && !chosen_iterative->has_handed_over() ? chosen_iterative.get()
                                                                  : nullptr;
}

Ridge::Ridge(Data X, MatrixRef Y, RidgeOptions options) {
  TrainingSet given{X, Y.eigen(), std::move(options.sample_weight), options.fit_intercept};
  const fit::Penalty checked(options.penalty_factors, X.cols());
  given.penalty_factors = std::move(options.penalty_factors);
  if (options.precomputed_kernel) {
    require(X.rows() == X.cols(), "a precomputed kernel X must be square, but has shape (",
            X.rows(), ", ", X.cols(), ")");
    require(given.penalty_factors.size() == 0,
            "penalty_factors belong to columns, which a kernel has not");
    given.kernel_columns = complement({}, X.rows());
  }
  auto [set, rows] = checked_training_set(given, "Y");
  if (rows.dropped.size()) require_finite_data("X", X);
  const fit::Classes classes = options.classify ? ridge_classes(Y, rows.kept) : fit::Classes();
  fit::HeldOut held_out(set, std::move(rows), classes, std::move(options.groups), options.gap);
  state_ =
      std::make_shared<State>(X, std::move(held_out), RidgeSolver(std::move(set)), options.method);
  if (!state_->iterative()) require_workspace(state_->solver.set(), gains_from_floats(X));
}

RidgeFit Ridge::fit(VectorRef grid) const {
  const Vector z = grid;
  require_grid(z, state_->X.cols() * state_->solver.set().Y.cols());
  return reported_fit(*state_, {z, state_->solver.set().Y.cols(), true});
}

RidgeFit Ridge::fit_each(VectorRef z) const {
  const Index d = state_->solver.set().Y.cols();
  require(z.size() == d, "z must have one value for each of the ", d, " outputs, but has ",
          z.size());
  require_grid(z, state_->X.cols());
  return reported_fit(*state_, {z, 1, true});
}

LeaveOneOut Ridge::leave_one_out(VectorRef grid) const {
  const State& state = *state_;
  const TrainingSet& set = state.solver.set();
  const Index n = state.X.rows(), d = set.Y.cols(), m = grid.size();
  const Vector z = grid;
  require_grid(z, n * (d + 1));
  auto iterated =
      state.iteratively([&](const lanczos::Solver& s) { return iterated_scores(state, s, z); });
  if (iterated) return std::move(*iterated);
  const fit::Folds& folds = state.held_out.folds;
  LeaveOneOut result{Matrix(n, d * m), Matrix::Zero(folds.are_single_rows() ? n : 0, m), {}};
  result.report.warnings = state.held_out.warnings;
  const Visitor store = store_scores(set, state.held_out.rows.kept.data(), result);
  const Vector rounding = state.solver.run(z, [&](const RidgeSystem& system) {
    if (!folds.are_single_rows()) return state.solver.leave_groups_out(system, folds, z, store);
    const TrainingSums sums =
        sweep_rows(set, system, z, std::vector<Visitor>(thread_count(), store));
    return system.reduction->rounding(z, sums.least_slack);
  });
  warn_of_rounding(result.report, "the leave-one-out scores", z, rounding);
  if (state.held_out.rows.dropped.size()) {
    const Coefficients fit = state.solver.coefficients(z);
    const Matrix scores = sample::predict(
        *state.solver.system(), state.X.select_rows(state.held_out.rows.dropped), fit.coef);
    for (Index i = 0; i < scores.rows(); ++i)
      result.scores.row(state.held_out.rows.dropped[i]) = scores.row(i);
    warn_of_rounding(result.report, "the scores of rows of zero weight", z, fit.rounding);
  }
  return result;
}

LeaveOneOut Ridge::leave_one_out_after_path(double z, double tolerance) const {
  std::optional<LeaveOneOut> quick = scores_from_kept_leverages(*this, z, tolerance);
  return quick ? std::move(*quick) : leave_one_out(Vector::Constant(1, z));
}

Matrix Ridge::decisions(MatrixRef scores) const {
  const IndexVector& kept = state_->held_out.rows.kept;
  Matrix own = kept_decisions(*state_, scores);
  if (kept.size() == scores.rows()) return own;
  Matrix all = scores.eigen();
  for (Index i = 0; i < kept.size(); ++i) all.row(kept[i]) = own.row(i);
  return all;
}

double Ridge::error_rate(MatrixRef scores) const {
  return rules_in_force(*state_).error_rate(kept_decisions(*state_, scores));
}

Matrix Ridge::smoother(const Data& X_new, double z, Report* report) const {
  const State& state = *state_;
  require_positive("z", z);
  require_samples("X_new", X_new);
  require(X_new.cols() == state.X.cols(), "X_new must have the ", state.X.cols(),
          " columns of X, but has ", X_new.cols());
  require_finite_data("X_new", X_new);
  require_memory(24.0 * X_new.rows() * (state.X.rows() + state.X.cols()), "the smoother matrix");
  const Vector at = Vector::Constant(1, z);
  Matrix S;
  const Vector rounding = state.solver.run(at, [&](const RidgeSystem& system) {
    Solved solved = sample::smoother(*system.reduction, state.solver.set(), X_new, z);
    S = std::move(solved.values);
    return solved.rounding;
  });
  if (report) warn_of_rounding(*report, "the smoother matrix", at, rounding);
  if (state.held_out.rows.dropped.size() == 0) return S;
  Matrix whole = Matrix::Zero(state.X.rows(), S.cols());
  for (Index i = 0; i < S.rows(); ++i) whole.row(state.held_out.rows.kept[i]) = S.row(i);
  return whole;
}

Ridge Ridge::with_targets(MatrixRef Y) const {
  const State& state = *state_;
  require(Y.rows() == state.X.rows() && Y.cols() > 0, "Y must have one row for each of the ",
          state.X.rows(), " rows of X and a column, but has shape (", Y.rows(), ", ", Y.cols(),
          ")");
  require_finite("Y", Y);
  const fit::HeldOut& old = state.held_out;
  RidgeSolver solver = state.solver.with_targets(kept_rows(Y, old.rows.kept), !state.iterative());
  fit::HeldOut held_out =
      old.classifies() ? fit::HeldOut(solver.set(), old.rows, {}, old.groups, old.gap) : old;
  return Ridge(std::make_shared<State>(state.X, std::move(held_out), std::move(solver),
                                       inherited_method(state)));
}

Index Ridge::reductions() const { return state_->solver.reductions(); }
bool Ridge::fit_reads_rows() const {
  const RidgeSolver& solver = state_->solver;
  return state_->iterative() || solver.set().is_wide() || solver.is_in_floats();
}
SolverMethod Ridge::method() const {
  return state_->iterative() ? SolverMethod::iterative : SolverMethod::direct;
}
const std::vector<Warning>& Ridge::warnings() const { return state_->held_out.warnings; }

Ridge Ridge::without(const IndexVector& rows) const {
  const State& state = *state_;
  const Index n = state.X.rows();
  require_rows(rows, n);
  IndexVector stays = IndexVector::Zero(n);
  stays(state.held_out.rows.kept).setOnes();
  stays(rows).setZero();
  // Rows by whether they stay: as the caller numbers them, and as the solver does.
  std::map<Index, IndexVector> given = rows_by_label(stays);
  std::map<Index, IndexVector> kept = rows_by_label(stays(state.held_out.rows.kept));
  RidgeSolver rest = state.iterative() ? RidgeSolver(state.solver.set().select_rows(kept[true]))
                                       : state.solver.without(kept[false]);
  require_enough_rows(rest.set());
  const fit::HeldOut& old = state.held_out;
  fit::Classes classes{IndexVector::Zero(n), old.classes.count};
  if (old.classifies()) classes.labels(old.rows.kept) = old.classes.labels;
  fit::HeldOut held_out(rest.set(), {given[true], given[false]}, classes, old.groups, old.gap);
  return Ridge(std::make_shared<State>(state.X, std::move(held_out), std::move(rest),
                                       inherited_method(state)));
}

}  // namespace rmtfast
