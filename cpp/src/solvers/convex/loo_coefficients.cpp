// The coefficients without each of some rows.
#include "base/report.hpp"
#include "solvers/convex/solver.hpp"

namespace rmtfast::convex {

// Columns of Move::coef, after solve(column, z).
Matrix Solver::moves_without(Index column, double z, const IndexVector& places, Report& report) {
  const fit::HeldOut& held_out = problem_.held_out;
  const Newton& full = newton(column);
  Matrix coefs = full.solution().coef.replicate(1, places.size());
  const std::map<Index, IndexVector> wanted = sample::rows_by_label(places);

  if (held_out.folds.are_single_rows()) {
    const Alo alo = leave_out(side(), full, held_out, problem_.max_iterations);
    Matrix steps = side().score_gradients(places.cwiseMax(0));
    for_each_panel(places.size(), steps.rows(),
                   [&](Index first, Index count) { side().solve(steps.middleCols(first, count)); });
    Index doubtful = 0;
    for (Index k = 0; k < places.size(); ++k) {
      if (places[k] < 0) continue;
      coefs.col(k) += alo.influence[places[k]] * steps.col(k);
      doubtful += alo.doubtful_samples[places[k]];
    }
    if (doubtful && alo.doubtful) {
      report.warnings.emplace_back(Warning::Code::approximation, z,
                                   join("approximate leave-one-out is doubtful at z = ", z, ": ",
                                        doubtful, " of the listed rows move the fit too far"));
    }
    return coefs;
  }

  for (Index f = 0; f < held_out.folds.count(); ++f) {
    const auto [scored, left_out] = held_out.folds[f];
    Vector coef;
    for (const Index row : scored) {
      if (!wanted.count(row)) continue;
      if (coef.size() == 0) {
        require(objectives_[column].has_minimum_without(left_out),
                "rows must leave both classes to fit, but the fold of row ",
                held_out.rows.kept[row], " does not");
        Newton::Refit refit = full.refit_without(left_out, problem_.max_iterations);
        merge(report, refit.report);
        coef = std::move(refit.solution.coef);
      }
      for (const Index k : wanted.at(row)) coefs.col(k) = coef;
    }
  }
  return coefs;
}

RobustFits Solver::loo_coefficients(double z, const IndexVector& places) {
  RobustFits fits;
  for (Index j = 0; j < problem_.outputs; ++j) {
    const auto [report, rounding] = solve(j, z);
    merge(fits.report, report);
    fit::warn_of_rounding(fits.report, z, rounding);
    fits.coefficients.push_back(uncentred(moves_without(j, z, places, fits.report)));
  }
  return fits;
}

}  // namespace rmtfast::convex
