// Robust: a checked problem, and the solver that it gets.
#include <atomic>

#include "base/report.hpp"
#include "fit/path.hpp"
#include "fit/slot.hpp"
#include "solvers/convex/scales.hpp"
#include "solvers/convex/solver.hpp"
#include "solvers/iterative/convex_solver.hpp"
#include "solvers/softmax/solver.hpp"

namespace rmtfast {
namespace {

// The caller keeps it alive.
LossPtr borrowed(const Loss& loss) { return {LossPtr(), &loss}; }

}  // namespace

struct Robust::State {
  explicit State(fit::Problem checked)
      : problem(std::move(checked)), kind(fit::choose_solver(problem)) {
    if (kind == fit::SolverKind::by_column) convex::require_room(problem.set);
  }

  template <class Work>
  auto by_column(Work work) const {
    require(!problem.loss->is_softmax(),
            "kappa, leverages, doubtful_samples, loo_coef and loo_intercept need a loss of one "
            "score, but loss is 'softmax': use loo_scores or loo_probabilities");
    convex::require_room(problem.set);
    return columns.use([&] { return std::make_unique<convex::Solver>(problem); }, work);
  }

  template <class Work>
  auto with_solver(fit::SolverKind which, Work work) const {
    if (which == fit::SolverKind::by_column) return by_column(work);
    if (which == fit::SolverKind::together)
      return together.use([&] { return std::make_unique<softmax::Solver>(problem); }, work);
    return iterating.use([&] { return iterative::convex_solver(problem); }, work);
  }

  // Once a direct solver has taken over, it answers every query.
  template <class Work>
  auto solve(Work work) const {
    const fit::SolverKind first = kind;
    auto result = with_solver(first, work);
    if (result.report.converged || first != fit::SolverKind::iterative) return result;
    const std::optional<fit::SolverKind> direct = fit::fallback_solver(problem);
    if (!direct) return result;
    kind = *direct;
    return with_solver(*direct, work);
  }

  const fit::Problem problem;
  mutable std::atomic<fit::SolverKind> kind;
  fit::Slot<convex::Solver> columns;
  fit::Slot<fit::Solver> together, iterating;
};

Robust::Robust(Data X, MatrixRef Y, LossPtr loss, RobustOptions options)
    : Robust(std::make_shared<State>(fit::Problem(X, Y, std::move(loss), options))) {}

Robust Robust::classifier(Data X, const IndexVector& labels, LossPtr loss, RobustOptions options) {
  return Robust(
      std::make_shared<State>(fit::Problem::of_labels(X, labels, std::move(loss), options)));
}

RobustFits Robust::fits(VectorRef z, MatrixRef start) const {
  return state_->solve(
      [&](fit::Solver& solver) { return fit::fits_at(state_->problem, solver, z, start); });
}

RobustFit Robust::leave_one_out(double z) const {
  return state_->solve(
      [&](fit::Solver& solver) { return fit::fit_at(state_->problem, solver, z); });
}

RobustFit Robust::influence(double z) const {
  return state_->by_column(
      [&](fit::Solver& solver) { return fit::fit_at(state_->problem, solver, z); });
}

RobustFits Robust::loo_coefficients(double z, const IndexVector& rows) const {
  const fit::Problem& problem = state_->problem;
  require_positive("z", z);
  require_rows(rows, problem.all.rows());
  require_memory(8.0 * (1 + problem.outputs) * rows.size() * problem.all.cols(),
                 join(rows.size(), " sets of coefficients"));
  const IndexVector& kept = problem.held_out.rows.kept;
  IndexVector places = IndexVector::Constant(problem.all.rows(), -1);
  for (Index i = 0; i < kept.size(); ++i) places[kept[i]] = i;
  RobustFits fits = state_->by_column(
      [&](convex::Solver& solver) { return solver.loo_coefficients(z, places(rows)); });
  for (Matrix& coefficients : fits.coefficients) problem.penalty.to_given_columns(coefficients);
  return fits;
}

Vector Robust::grid() const {
  const search::Range range =
      state_->with_solver(state_->kind, [](fit::Solver& solver) { return solver.range(); });
  return search::log_grid(range.low, range.high, range.per_decade);
}

SolverMethod Robust::method() const {
  return state_->kind == fit::SolverKind::iterative ? SolverMethod::iterative
                                                    : SolverMethod::direct;
}

RobustPath robust_path(const Robust& robust, VectorRef z) {
  const Robust::State& state = robust.state();
  if (z.size() == 0 && robust.method() == SolverMethod::direct)
    convex::require_room_to_scout(state.problem.set);
  return state.solve(
      [&](fit::Solver& solver) { return fit::trace_path(state.problem, solver, z); });
}

RobustPath robust_path(const Data& X, MatrixRef Y, const Loss& loss, VectorRef z,
                       const RobustOptions& options) {
  return robust_path(Robust(X, Y, borrowed(loss), options), z);
}

RobustFit robust_fit(const Data& X, MatrixRef Y, const Loss& loss, double z,
                     const RobustOptions& options) {
  return robust_path(X, Y, loss, Vector::Constant(1, z), options).best;
}

RobustFits class_fits(const Data& X, const IndexVector& labels, Index classes, LossPtr loss,
                      VectorRef z, const RobustOptions& options, MatrixRef start) {
  const Index n = X.rows(), p = X.cols();
  require(labels.size() == n, "labels must have one value for each of the ", n,
          " rows of X, but has ", labels.size());
  require_weights(options.sample_weight, n);
  std::map<Index, Index> places;  // Of the classes that have weight, among themselves.
  for (Index i = 0; i < n; ++i) {
    if (options.sample_weight.size() && options.sample_weight[i] == 0) continue;
    require(0 <= labels[i] && labels[i] < classes, "labels must lie between 0 and ", classes - 1);
    places[labels[i]] = 0;
  }
  Index present = 0;
  for (auto& [label, place] : places) place = present++;
  if (present == classes) return Robust::classifier(X, labels, loss, options).fits(z, start);

  RobustFits fits{std::vector<Matrix>(z.size(), Matrix::Zero(p + 1, 1)), {}};
  for (Matrix& alone : fits.coefficients) alone(p, 0) = -fit::kAbsentClassScore;
  if (present > 1) {
    const IndexVector renumbered =
        labels.unaryExpr([&](Index c) { return places.count(c) ? places.at(c) : 0; });
    fits = Robust::classifier(X, renumbered, loss, options).fits(z);
  }
  for (Matrix& fitted : fits.coefficients) {
    Matrix all = Matrix::Zero(p + 1, classes);
    all.row(p).setConstant(fit::kAbsentClassScore);
    // Of two classes under a loss of one score, the first has minus that of the second.
    const bool one_score = present == 2 && fitted.cols() == 1;
    for (const auto& [label, place] : places)
      all.col(label) = one_score ? (2.0 * place - 1) * fitted.col(0) : 1.0 * fitted.col(place);
    fitted = all.rightCols(classes - (classes == 2 && !loss->is_softmax()));
  }
  return fits;
}

}  // namespace rmtfast
