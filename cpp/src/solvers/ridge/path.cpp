#include "base/report.hpp"
#include "solvers/ridge/curve.hpp"
#include "solvers/ridge/kept_leverages.hpp"
#include "solvers/ridge/path_sums.hpp"
#include "solvers/ridge/solver.hpp"
#include "solvers/ridge/wild_row.hpp"

namespace rmtfast {

using namespace sample;

RidgeCurve sample::held_out_curve(const Ridge::State& state, const Vector& grid,
                                  const HeldOutPass& pass) {
  const RidgeSolver& solver = state.solver;
  if (grid.size()) require_positive("z", grid);
  if (grid.size() == 0) solver.system(0);  // A default grid goes below the least eigenvalue.
  const SharedSystem first = grid.size() ? solver.system_for(grid) : survey(solver);
  RidgeCurve curve = trace_curve(*first, grid, [&](const Vector& z) {
    CurveSums sums;
    solver.run(z, [&](const RidgeSystem& system) {
      sums = pass(system, z);
      Vector needed = sums.rounding;
      if (grid.size() == 0)
        needed.head(dispensable(system, sums.held_out.rowwise().sum(), needed)).setZero();
      return needed;
    });
    return sums;
  });
  // A singular Gram matrix ends the grid at its resolution, which may be too near to small columns.
  constexpr double kRoomBelowColumns = 1e-6;
  const Reduction& r = *first->reduction;
  if (grid.size() == 0 && curve.edge == GridEdge::lower && r.method != Method::orthogonal &&
      r.spectrum.lower <= 10 * r.resolution() &&
      r.resolution() > kRoomBelowColumns * r.least_scale()) {
    if (solver.system() == first) solver.improve(*first);
    return held_out_curve(state, grid, pass);
  }
  append(curve.report, state.held_out.warnings);
  return curve;
}

RidgeCurve ridge_path(const Ridge& ridge, VectorRef grid, bool keep_leverages) {
  if (keep_leverages) return path_keeping_leverages(ridge, grid);
  const RidgeSolver& solver = ridge.state().solver;
  const fit::HeldOut& rules = ridge.state().held_out;
  const auto pass = [&](const RidgeSystem& system, const Vector& z) {
    const Reduction& r = *system.reduction;
    CurveSums sums = path_sums(solver.set(), system, z, rules);
    if (!rules.folds.are_single_rows()) {
      sums.held_out.setZero();
      const Visitor add = add_squares(solver.set(), r, sums.held_out, &rules);
      sums.rounding = beyond_tolerance(r, solver.leave_groups_out(system, rules.folds, z, add));
    }
    return sums;
  };
  RidgeCurve curve = held_out_curve(ridge.state(), grid, pass);
  check_for_wild_row(ridge, curve);
  return curve;
}

}  // namespace rmtfast
