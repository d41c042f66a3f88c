#include "linalg/checks.hpp"
#include "sample/ridge_curve.hpp"
#include "sample/ridge_solver.hpp"

namespace rmtfast {
namespace {

using namespace sample;

// A reduction that resolves every scale at which the default grid should look for the minimum.
SharedReduction survey(const RidgeSolver& solver) {
  SharedReduction r = solver.reduction();
  r = solver.reduction_for(Vector::Constant(1, default_lower_end(*r)));
  if (r->dual || r->method != Method::double_gram) return r;
  const Scatter& sums = *r->sums;
  for (Index j = 0; j < r->order(); ++j) {
    const double variance = sums.gram(j, j) / sums.weight, mean = sums.x_mean.value[j];
    const bool constant = variance <= 1e-28 * mean * mean;
    if (!constant && variance < 1e-12 * r->spectrum.upper) return solver.improve(*r);
  }
  return r;
}

}  // namespace

RidgeCurve ridge_path(const Ridge& ridge, VectorRef grid) {
  const RidgeSolver& solver = ridge.state().solver;
  const Groups& groups = ridge.state().groups;
  const RidgeProblem& problem = solver.problem();
  if (grid.size()) require_positive("z", grid);
  const SharedReduction first = grid.size() ? solver.reduction_for(grid) : survey(solver);
  return trace_curve(*first, grid, [&](const Vector& z) {
    CurveSums sums;
    const Vector rounding = solver.run(z, [&](const Reduction& r) -> Vector {
      sums = leave_one_out_sums(problem, r, z);
      if (groups.count() == 0) return sums.rounding;
      sums.held_out.setZero();
      return solver.leave_groups_out(r, groups, z, add_squares(problem, r, sums.held_out));
    });
    sums.rounding = rounding;
    return sums;
  });
}

}  // namespace rmtfast
