#include "rmtfast/ridge.hpp"

#include "base/checks.hpp"
#include "data/centred_rows.hpp"
#include "data/design.hpp"
#include "data/folds.hpp"
#include "sample/ridge/penalty_factors.hpp"
#include "sample/ridge/row_map.hpp"
#include "sample/ridge/solver.hpp"

namespace rmtfast {
namespace {

using namespace sample;

Groups gather_groups(const IndexVector& labels, Index gap, const IndexVector& kept, Index rows) {
  Groups groups;
  if (labels.size() == 0 && gap == 0) return groups;
  for (const Fold& fold : group_folds(labels, gap, kept, rows)) groups.add(fold);
  return groups;
}

void require_grid(const Vector& z, Index numbers_per_z) {
  require_positive("z", z);
  require_memory(8.0 * z.size() * numbers_per_z, join("results at ", z.size(), " values of z"));
}

RidgeFit reported_fit(const RidgeSolver& solver, const Shifts& shifts) {
  Coefficients solved = solver.coefficients(shifts);
  RidgeFit fit{std::move(solved.coef), std::move(solved.intercept), {}};
  warn_of_rounding(fit.report, "the coefficients", shifts.z, solved.rounding);
  return fit;
}

}  // namespace

Ridge::Ridge(Data X, MatrixRef Y, RidgeOptions options) {
  TrainingSet given{X, Y.eigen(), std::move(options.sample_weight), options.fit_intercept};
  require_penalty_factors(options.penalty_factors, X.cols());
  given.penalty_factors = std::move(options.penalty_factors);
  if (options.precomputed_kernel) {
    require(X.rows() == X.cols(), "a precomputed kernel X must be square, but has shape (",
            X.rows(), ", ", X.cols(), ")");
    require(given.penalty_factors.size() == 0,
            "penalty_factors belong to columns, which a kernel has not");
    given.kernel_columns = complement({}, X.rows());
  }
  auto [set, rows] = checked_training_set(given, "Y");
  require_workspace(set, gains_from_floats(X));
  if (rows.dropped.size()) require_finite_data("X", X);
  Groups groups = gather_groups(options.groups, options.gap, rows.kept, X.rows());
  std::vector<std::string> doubts = centring_warnings(set);
  state_ = std::make_shared<State>(State{X, std::move(rows), RidgeSolver(std::move(set)),
                                         std::move(groups), std::move(options.groups), options.gap,
                                         std::move(doubts)});
}

RidgeFit Ridge::fit(VectorRef grid) const {
  const Vector z = grid;
  require_grid(z, state_->X.cols() * state_->solver.set().Y.cols());
  return reported_fit(state_->solver, {z, state_->solver.set().Y.cols()});
}

RidgeFit Ridge::fit_each(VectorRef z) const {
  const Index d = state_->solver.set().Y.cols();
  require(z.size() == d, "z must have one value for each of the ", d, " outputs, but has ",
          z.size());
  require_grid(z, state_->X.cols());
  return reported_fit(state_->solver, {z, 1});
}

LeaveOneOut Ridge::leave_one_out(VectorRef grid) const {
  const State& state = *state_;
  const TrainingSet& set = state.solver.set();
  const Index n = state.X.rows(), d = set.Y.cols(), m = grid.size();
  const Vector z = grid;
  require_grid(z, n * (d + 1));
  LeaveOneOut result{Matrix(n, d * m), Matrix::Zero(state.groups.count() ? 0 : n, m), {}};
  result.report.warnings = state.doubts;
  const Visitor store = store_scores(set, state.rows.kept.data(), result);
  const Vector rounding = state.solver.run(z, [&](const RidgeSystem& system) {
    if (state.groups.count()) return state.solver.leave_groups_out(system, state.groups, z, store);
    const TrainingSums sums = sweep_rows(set, system, z, *exact_row_map(set, system),
                                         std::vector<Visitor>(thread_count(), store));
    return system.reduction->rounding(z, sums.least_slack);
  });
  warn_of_rounding(result.report, "the leave-one-out scores", z, rounding);
  if (state.rows.dropped.size()) {
    const Coefficients fit = state.solver.coefficients(z);
    const Matrix scores =
        predict(*state.solver.system(), state.X.select_rows(state.rows.dropped), fit.coef);
    for (Index i = 0; i < scores.rows(); ++i)
      result.scores.row(state.rows.dropped[i]) = scores.row(i);
    warn_of_rounding(result.report, "the scores of rows of zero weight", z, fit.rounding);
  }
  return result;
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
  if (state.rows.dropped.size() == 0) return S;
  Matrix whole = Matrix::Zero(state.X.rows(), S.cols());
  for (Index i = 0; i < S.rows(); ++i) whole.row(state.rows.kept[i]) = S.row(i);
  return whole;
}

Ridge Ridge::with_targets(MatrixRef Y) const {
  const State& state = *state_;
  require(Y.rows() == state.X.rows() && Y.cols() > 0, "Y must have one row for each of the ",
          state.X.rows(), " rows of X and a column, but has shape (", Y.rows(), ", ", Y.cols(),
          ")");
  require_finite("Y", Y);
  Matrix kept(state.rows.kept.size(), Y.cols());
  Data(Y, nullptr).source().read({0, state.rows.kept.data()}, 0, View<double>(kept));
  return Ridge(
      std::make_shared<State>(State{state.X, state.rows, state.solver.with_targets(std::move(kept)),
                                    state.groups, state.labels, state.gap, state.doubts}));
}

Index Ridge::reductions() const { return state_->solver.reductions(); }
bool Ridge::fit_reads_rows() const { return state_->solver.set().is_wide(); }
const std::vector<std::string>& Ridge::warnings() const { return state_->doubts; }

Ridge Ridge::without(const IndexVector& rows) const {
  const State& state = *state_;
  const Index n = state.X.rows();
  require_rows(rows, n);
  IndexVector stays = IndexVector::Zero(n);
  stays(state.rows.kept).setOnes();
  stays(rows).setZero();
  // Rows by whether they stay: as the caller numbers them, and as the solver does.
  std::map<Index, IndexVector> given = rows_by_label(stays);
  std::map<Index, IndexVector> kept = rows_by_label(stays(state.rows.kept));
  State rest{state.X, {given[true], given[false]}, state.solver.without(kept[false]), {}};
  require_enough_rows(rest.solver.set());
  rest.groups = gather_groups(state.labels, state.gap, rest.rows.kept, n);
  rest.labels = state.labels;
  rest.gap = state.gap;
  return Ridge(std::make_shared<State>(std::move(rest)));
}

}  // namespace rmtfast
