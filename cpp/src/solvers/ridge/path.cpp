#include "base/report.hpp"
#include "solvers/ridge/curve.hpp"
#include "solvers/ridge/kept_leverages.hpp"
#include "solvers/ridge/solver.hpp"
#include "solvers/ridge/wild_row.hpp"

namespace rmtfast {

using namespace sample;

RidgeCurve sample::held_out_curve(const Ridge::State& state, const Vector& grid,
                                  const HeldOutPass& pass, Scales scales, bool refine) {
  const RidgeSolver& solver = state.solver;
  if (grid.size()) require_positive("z", grid);
  const SharedSystem first = grid.size() ? solver.system_for(grid) : survey(solver, scales);
  RidgeCurve curve = trace_curve(
      *first, grid,
      [&](const Vector& z) {
        CurveSums sums;
        // The survey has found that floats will do without a default grid's lowest points.
        const bool floats = grid.size() == 0 && first->reduction->method == Method::single_gram;
        solver.run(floats ? Vector(z.tail(1)) : z, [&](const RidgeSystem& system) {
          sums = pass(system, z);
          Vector needed = sums.rounding;
          if (grid.size() == 0)
            needed.head(dispensable(system, sums.held_out.rowwise().sum(), needed)).setZero();
          return needed;
        });
        return sums;
      },
      refine);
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

RidgeCurve sample::held_out_curve(const Ridge::State& state, const Vector& grid, Scales scales,
                                  bool refine) {
  const RidgeSolver& solver = state.solver;
  const fit::HeldOut& rules = state.held_out;
  const auto pass = [&](const RidgeSystem& system, const Vector& z) {
    const Reduction& r = *system.reduction;
    CurveSums sums = leave_one_out_sums(solver.set(), system, z, &rules);
    if (!rules.folds.are_single_rows()) {
      sums.held_out.setZero();
      const Visitor add = add_squares(solver.set(), r, sums.held_out, &rules);
      sums.rounding = beyond_tolerance(r, solver.leave_groups_out(system, rules.folds, z, add));
    }
    return sums;
  };
  return held_out_curve(state, grid, pass, rules.folds.are_single_rows() ? scales : Scales::all,
                        refine);
}

RidgeCurve ridge_path(const Ridge& ridge, VectorRef grid, bool keep_leverages, bool refine) {
  if (grid.size()) require_positive("z", grid);
  auto iterated = ridge.state().iteratively([&](const lanczos::Solver& s) { return s.path(grid); });
  if (iterated && !(iterated->report.converged && iterated->gcv.allFinite())) return *iterated;
  RidgeCurve curve = iterated ? std::move(*iterated)
                     : keep_leverages
                         ? path_keeping_leverages(ridge, grid, refine)
                         : held_out_curve(ridge.state(), grid, Scales::near_minimum, refine);
  check_for_wild_row(ridge, curve);
  return curve;
}

}  // namespace rmtfast
