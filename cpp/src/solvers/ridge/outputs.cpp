// Held-out errors of many outputs, on a grid that they share.
#include "base/checks.hpp"
#include "data/row_set.hpp"
#include "linalg/workspace.hpp"
#include "rmtfast/ridge_outputs.hpp"
#include "solvers/ridge/rotated_rows.hpp"

namespace rmtfast {
namespace {

using namespace sample;

// Σ shares·error², z × outputs, at rows that the solver has not seen; and the rounding estimates.
std::pair<Matrix, Vector> test_sums(const RidgeSolver& solver, const Data& Y, const Data& X_test,
                                    const Data& Y_test, const Vector& shares, const Vector& z) {
  const SharedSystem system = solver.system_for(z);
  const Reduction& r = *system->reduction;
  Vector rounding = Vector::Zero(z.size());
  std::optional<Matrix> embedded;
  if (r.method != Method::orthogonal) embedded = r.embed(solver.set(), centred_points(r, X_test));
  if (embedded) {
    const auto sums = [&](const auto& rows) {
      return rows.test_sums(Y, *embedded, Y_test, shares, z);
    };
    return {with_rotated_rows(solver.set(), r, sums), rounding};
  }
  // Through the coefficients, which every reduction gives accurately.
  Matrix sums(z.size(), Y.cols());
  for_each_output_block(Y, [&](Index first, Index count) {
    const RidgeSolver part = solver.with_targets(read_outputs(Y, first, count));
    const Matrix truth = read_outputs(Y_test, first, count);
    for (Index k = 0; k < z.size(); ++k) {
      const Coefficients fit = part.coefficients(Vector::Constant(1, z[k]));
      const Matrix errors = truth - predict(*part.system(), X_test, fit.coef);
      sums.row(k).segment(first, count) =
          (shares.asDiagonal() * errors.cwiseAbs2()).colwise().sum();
      rounding[k] = std::max(rounding[k], fit.rounding[0]);
    }
  });
  return {sums, rounding};
}

// Replaces the leave-one-out sums by the groups'. A large group is refitted once for all outputs.
void leave_groups_out(const RidgeSolver& solver, const Reduction& r, const fit::Folds& folds,
                      const Data& Y, const Vector& z, CurveSums& sums) {
  const TrainingSet& set = solver.set();
  sums.held_out.setZero();
  sums.rounding.setZero();
  std::vector<Index> small;
  for (Index g = 0; g < folds.count(); ++g) {
    const fit::Fold fold = folds[g];
    const Index size = fold.left_out.size();
    if (!is_refitted(r, size, z.size()) || size + 1 == set.rows()) {
      small.push_back(g);
      continue;
    }
    const RidgeSolver rest = solver.without(fold.left_out);
    const TrainingSet held = set.select_rows(fold.scored);
    const auto [errors, rounding] =
        test_sums(rest, Y.select_rows(complement(fold.left_out, set.rows())), held.X,
                  Y.select_rows(fold.scored), held.shares() * (held.total_weight() / r.weight),
                  z * (r.weight / rest.set().total_weight()));
    sums.held_out += errors;
    sums.rounding = sums.rounding.cwiseMax(rounding);
  }
  if (small.empty()) return;
  for_each_output_block(Y, [&](Index first, Index count) {
    const RidgeSolver part = solver.with_targets(read_outputs(Y, first, count));
    const SharedSystem system = part.system();
    Matrix errors = Matrix::Zero(z.size(), count);
    const Vector rounding =
        part.leave_groups_out(*system, folds, z, add_squares(part.set(), r, errors), &small);
    sums.held_out.middleCols(first, count) += errors;
    sums.rounding = sums.rounding.cwiseMax(beyond_tolerance(r, rounding));
  });
}

CurveSums streamed_sums(const Ridge::State& state, const RidgeSystem& system, const Data& Y,
                        const Vector& z) {
  const Reduction& r = *system.reduction;
  CurveSums sums =
      with_rotated_rows(state.solver.set(), r, [&](const auto& rows) { return rows.sums(Y, z); });
  const fit::Folds& folds = state.held_out.folds;
  if (!folds.are_single_rows()) leave_groups_out(state.solver, r, folds, Y, z, sums);
  return sums;
}

}  // namespace

void require_streamable(Index order) { linalg::require_tridiagonal_eigenvectors(order); }

RidgeCurve streamed_path(const Ridge& ridge, const Data& Y, VectorRef z) {
  const Data kept = kept_outputs(ridge.state(), Y);
  return held_out_curve(ridge.state(), z, [&](const RidgeSystem& system, const Vector& points) {
    return streamed_sums(ridge.state(), system, kept, points);
  });
}

OutputErrors held_out_errors(const Ridge& ridge, const Data& Y, VectorRef grid) {
  const Data kept = kept_outputs(ridge.state(), Y);
  const Vector z = grid;
  require_positive("z", z);
  OutputErrors errors;
  const Vector rounding = ridge.state().solver.run(z, [&](const RidgeSystem& system) {
    CurveSums sums = streamed_sums(ridge.state(), system, kept, z);
    errors.mse = std::move(sums.held_out);
    return sums.rounding;
  });
  errors.report.warnings = ridge.warnings();
  warn_of_rounding(errors.report, "the residuals", z, rounding);
  return errors;
}

OutputErrors test_errors(const Ridge& ridge, const Data& Y, const IndexVector& rows,
                         const Vector& weights, VectorRef z) {
  const Ridge::State& state = ridge.state();
  const Data kept = kept_outputs(state, Y);
  require_positive("z", z);
  require(rows.size() > 0 && weights.size() == rows.size(),
          "rows must not be empty, and weights must have a value for each of them");
  require_weights(weights, rows.size());
  auto [mse, rounding] = test_sums(state.solver, kept, state.X.select_rows(rows),
                                   Y.select_rows(rows), weights / weights.sum(), z);
  OutputErrors errors{std::move(mse), {}};
  warn_of_rounding(errors.report, "the coefficients", z, rounding);
  return errors;
}

}  // namespace rmtfast
