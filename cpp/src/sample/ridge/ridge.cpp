#include "rmtfast/ridge.hpp"

#include <algorithm>
#include <numeric>

#include "base/checks.hpp"
#include "data/design.hpp"
#include "sample/ridge/solver.hpp"

namespace rmtfast {
namespace {

using namespace sample;

IndexVector marked(const std::vector<bool>& marks) {
  IndexVector rows(std::count(marks.begin(), marks.end(), true));
  for (Index i = 0, next = 0; next < rows.size(); ++i)
    if (marks[i]) rows[next++] = i;
  return rows;
}

// Gathers the kept rows by label, each group in ascending order.
Groups gather_groups(const Ridge::State& state, const IndexVector& labels) {
  const auto label = [&](Index row) { return labels[state.original_row(row)]; };
  Groups groups;
  const Index n = state.solver.problem().rows();
  groups.rows.resize(n);
  std::iota(groups.rows.begin(), groups.rows.end(), 0);
  std::stable_sort(groups.rows.begin(), groups.rows.end(),
                   [&](Index a, Index b) { return label(a) < label(b); });
  for (Index i = 1; i <= n; ++i) {
    if (i == n || label(groups.rows[i]) != label(groups.rows[i - 1])) groups.starts.push_back(i);
  }
  require(groups.count() > 1,
          "groups must hold at least two groups of positive weight, but holds one");
  return groups;
}

void require_rows_for_intercept(const RidgeProblem& problem) {
  require(problem.rows() > problem.intercept, "X must have at least ", 1 + problem.intercept,
          " rows of positive weight", problem.intercept ? " when an intercept is fitted" : "",
          ", but has ", problem.rows(), " sample(s)");
}

void require_grid(const Vector& z, Index numbers_per_z) {
  require_positive("z", z);
  require_memory(8.0 * z.size() * numbers_per_z, join("results at ", z.size(), " values of z"));
}

}  // namespace

Ridge::Ridge(Data X, MatrixRef Y, RidgeOptions options) {
  const Index n = X.rows();
  require_samples("X", X);
  require(Y.rows() == n, "Y must have one row for each of the ", n, " rows of X, but has ",
          Y.rows());
  require(Y.cols() > 0, "Y must have at least one column");
  require_finite("Y", Y);
  Vector& weights = options.sample_weight;
  require_weights(weights, n);
  require(options.groups.size() == 0 || options.groups.size() == n,
          "groups must have one label for each of the ", n, " rows of X, but has ",
          options.groups.size());

  IndexVector kept, dropped;
  if (weights.size()) {
    weights /= weights.maxCoeff();
    std::vector<bool> zero(n);
    for (Index i = 0; i < n; ++i) zero[i] = weights[i] == 0;
    dropped = marked(zero);
  }
  RidgeProblem problem{X, Y.eigen(), std::move(weights), options.fit_intercept};
  if (dropped.size()) {
    kept = complement(dropped, n);
    problem = problem.select_rows(kept);
  }
  require_workspace(problem, gains_from_floats(X));
  if (dropped.size()) require_finite_data("X", X);
  if (problem.weights.size() && problem.weights.minCoeff() == 1) problem.weights.resize(0);
  require_rows_for_intercept(problem);
  State state{X, std::move(kept), std::move(dropped), RidgeSolver(std::move(problem)), {}};
  if (options.groups.size()) state.groups = gather_groups(state, options.groups);
  state_ = std::make_shared<State>(std::move(state));
}

RidgeFit Ridge::fit(VectorRef grid) const {
  const Vector z = grid;
  require_grid(z, state_->X.cols() * state_->solver.problem().Y.cols());
  Coefficients solved = state_->solver.coefficients(z);
  RidgeFit fit{std::move(solved.coef), std::move(solved.intercept), {}};
  warn_of_rounding(fit.report, "the coefficients", z, solved.rounding);
  return fit;
}

LeaveOneOut Ridge::leave_one_out(VectorRef grid) const {
  const State& state = *state_;
  const RidgeProblem& problem = state.solver.problem();
  const Index n = state.X.rows(), d = problem.Y.cols(), m = grid.size();
  const Vector z = grid;
  require_grid(z, n * (d + 1));
  LeaveOneOut result{Matrix(n, d * m), Matrix::Zero(state.groups.count() ? 0 : n, m), {}};
  const Visitor store =
      store_scores(problem, state.dropped.size() ? state.kept.data() : nullptr, result);
  const Vector rounding = state.solver.run(z, [&](const Reduction& r) {
    if (state.groups.count()) return state.solver.leave_groups_out(r, state.groups, z, store);
    return r.rounding(z, sweep_rows(problem, r, z, store).least_slack);
  });
  warn_of_rounding(result.report, "the leave-one-out scores", z, rounding);
  if (state.dropped.size()) {
    const Coefficients fit = state.solver.coefficients(z);
    const Matrix scores =
        predict(*state.solver.reduction(), state.X.select_rows(state.dropped), fit.coef);
    for (Index i = 0; i < scores.rows(); ++i) result.scores.row(state.dropped[i]) = scores.row(i);
    warn_of_rounding(result.report, "the scores of rows of zero weight", z, fit.rounding);
  }
  return result;
}

Matrix Ridge::smoother(const Data& X_new, double z) const {
  const State& state = *state_;
  require_positive("z", z);
  require_samples("X_new", X_new);
  require(X_new.cols() == state.X.cols(), "X_new must have the ", state.X.cols(),
          " columns of X, but has ", X_new.cols());
  require_finite_data("X_new", X_new);
  require_memory(24.0 * X_new.rows() * (state.X.rows() + state.X.cols()), "the smoother matrix");
  const SharedReduction r = state.solver.reduction_for(Vector::Constant(1, z));
  Matrix S = sample::smoother(*r, state.solver.problem(), X_new, z);
  if (state.dropped.size() == 0) return S;
  Matrix whole = Matrix::Zero(state.X.rows(), S.cols());
  for (Index i = 0; i < S.rows(); ++i) whole.row(state.kept[i]) = S.row(i);
  return whole;
}

Ridge Ridge::without(const IndexVector& rows) const {
  const State& state = *state_;
  const Index n = state.X.rows();
  std::vector<bool> gone(n), leaving(state.solver.problem().rows());
  for (const Index row : rows) {
    require(row >= 0 && row < n, "rows must lie in [0, ", n, "), but holds ", row);
    gone[row] = true;
  }
  for (std::size_t i = 0; i < leaving.size(); ++i) leaving[i] = gone[state.original_row(i)];
  for (const Index row : state.dropped) gone[row] = true;
  const IndexVector dropped = marked(gone);
  State rest{state.X, complement(dropped, n), dropped, state.solver.without(marked(leaving)), {}};
  require_rows_for_intercept(rest.solver.problem());
  if (state.groups.count()) {
    IndexVector labels = IndexVector::Zero(n);
    for (Index g = 0; g < state.groups.count(); ++g)
      for (Index k = state.groups.starts[g]; k < state.groups.starts[g + 1]; ++k)
        labels[state.original_row(state.groups.rows[k])] = g;
    rest.groups = gather_groups(rest, labels);
  }
  return Ridge(std::make_shared<State>(std::move(rest)));
}

}  // namespace rmtfast
