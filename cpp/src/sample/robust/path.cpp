// The search along z, and the public functions around it.
#include "rmtfast/robust_path.hpp"

#include <cmath>
#include <map>

#include "base/report.hpp"
#include "sample/robust/problem.hpp"

namespace rmtfast {
namespace {

using robust::kTolerableRounding;
using robust::Problem;
using Fits = std::vector<RobustFit>;  // By descending z.

Vector distinct_descending(const VectorRef& z) {
  std::vector<double> values(z.begin(), z.end());
  std::sort(values.rbegin(), values.rend());
  return Eigen::Map<Vector>(values.data(),
                            std::unique(values.begin(), values.end()) - values.begin());
}

Index place_in(const Vector& descending, double z) {
  return std::lower_bound(descending.begin(), descending.end(), z, std::greater<>()) -
         descending.begin();
}

double criterion(const RobustFit& fit) {
  return fit.report.converged && !std::isnan(fit.alo_loss) ? fit.alo_loss : HUGE_VAL;
}

bool is_sound(const RobustFit& fit) {
  return fit.report.converged && fit.rounding_error <= kTolerableRounding;
}

// Beyond the default grid's first stretch, a z at which rounding or the solver gives out is
// dropped. Within it, so are those at its lower end, and any that does not converge.
Fits fit_default_grid(Problem& problem, const search::Range& range, Progress& progress) {
  Fits fits;
  search::scan(range, [&](const Vector& z) -> Matrix {
    const bool widening = !fits.empty();
    Fits more = problem.fit(z.reverse(), {}, widening ? nullptr : &progress);
    if (widening && !is_sound(more[0])) return {};
    Vector values = Vector::Constant(z.size(), HUGE_VAL);
    while (more.size() > 2 && !is_sound(more.back())) more.pop_back();
    for (Index k = more.size(); k-- > 0;) {
      values[z.size() - 1 - k] = criterion(more[k]);
      if (more.size() > 2 && !more[k].report.converged) more.erase(more.begin() + k);
    }
    const auto place = widening && z[0] > fits.front().z ? fits.begin() : fits.end();
    fits.insert(place, std::move_iterator(more.begin()), std::move_iterator(more.end()));
    return values;
  });
  return fits;
}

// Sets the path's best fit and its edge. Every trial costs a factorisation, so a large problem
// settles for 1% in z.
void refine(Problem& problem, const Fits& fits, double work, RobustPath& path) {
  constexpr double kLargeWork = 1e7;
  search::Curve curve;
  for (auto fit = fits.rbegin(); fit != fits.rend(); ++fit)
    curve.push_back({fit->z, criterion(*fit)});
  path.best = fits[fits.size() - 1 - search::least(curve)];
  const auto trial = [&](double z) {
    RobustFit fit = problem.fit_at(z);
    const double loss = criterion(fit);
    if (loss < criterion(path.best)) path.best = std::move(fit);
    return loss;
  };
  path.edge = search::refine(curve, trial, work < kLargeWork ? 1e-4 : 1e-2).edge;
}

void warn_of_doubt(Report& report, const RobustFit& fit) {
  if (!fit.doubtful) return;
  report.warnings.push_back(
      join("approximate leave-one-out is doubtful at z = ", fit.z, ": ",
           fit.doubtful_samples.rowwise().any().count(), " of ", fit.scores.rows(),
           " samples each move the fit too far (the leverage reaches ", fit.leverage.maxCoeff(),
           "); use a larger z, or check it by cross-validation"));
}

void add_warnings(RobustFit& fit) {
  robust::warn_of_rounding(fit.report, fit.z, fit.rounding_error);
  warn_of_doubt(fit.report, fit);
}

}  // namespace

RobustPath robust_path(const Data& X, MatrixRef Y, const Loss& loss, VectorRef z,
                       const RobustOptions& options) {
  const bool given = z.size() > 0;
  if (given) require_positive("z", z);
  Problem problem(X, Y, loss, options);
  const search::Range range = given ? search::Range() : problem.range();
  const Vector grid =
      given ? distinct_descending(z) : search::log_grid(range.low, range.high, range.per_decade);
  // The last steps stand for the refinement.
  const Index closing_steps = grid.size() > 1 ? 4 * Y.cols() : 0;
  Progress progress("Newton path", grid.size() * Y.cols() + closing_steps);
  Fits fits = given ? problem.fit(grid, {}, &progress) : fit_default_grid(problem, range, progress);

  RobustPath path;
  refine(problem, fits, 1.0 * X.rows() * X.cols() * std::min(X.rows(), X.cols()), path);
  for (const RobustFit& fit : fits) {
    merge(path.report, fit.report);
    robust::warn_of_rounding(path.report, fit.z, fit.rounding_error);
  }
  if (path.edge != GridEdge::none) {
    path.report.warnings.push_back(join("the best z, ", path.best.z, ", is the ",
                                        path.edge == GridEdge::upper ? "largest" : "smallest",
                                        " of the grid, and the loss still falls there",
                                        given ? ": widen the grid" : ""));
  }

  fits.push_back(std::move(path.best));
  problem.publish(fits);
  for (RobustFit& fit : fits) add_warnings(fit);
  path.best = std::move(fits.back());
  fits.pop_back();
  warn_of_doubt(path.report, path.best);
  if (!given) path.fits.assign(std::move_iterator(fits.rbegin()), std::move_iterator(fits.rend()));
  std::map<double, Index> first_places;
  for (Index k = 0; k < z.size(); ++k) {
    const auto [seen, is_new] = first_places.emplace(z[k], k);
    path.fits.push_back(is_new ? std::move(fits[place_in(grid, z[k])])
                               : RobustFit(path.fits[seen->second]));
  }
  progress.advance(closing_steps);
  return path;
}

RobustFit robust_fit(const Data& X, MatrixRef Y, const Loss& loss, double z,
                     const RobustOptions& options, MatrixRef start) {
  require_positive("z", z);
  Problem problem(X, Y, loss, options);
  Fits fits{problem.fit_at(z, start)};
  problem.publish(fits);
  add_warnings(fits[0]);
  return std::move(fits[0]);
}

Vector robust_grid(const Data& X, MatrixRef Y, const Loss& loss, const RobustOptions& options) {
  const search::Range range = Problem(X, Y, loss, options).range();
  return search::log_grid(range.low, range.high, range.per_decade);
}

RobustFits robust_fits(const Data& X, VectorRef y, const Loss& loss, VectorRef z,
                       const RobustOptions& options) {
  require_positive("z", z);
  Problem problem(X, y, loss, options);
  const Vector grid = distinct_descending(z);
  Progress progress("Newton path", grid.size());
  RobustFits fits;
  Matrix coefs(problem.side().size(), z.size()), scores(problem.kept().size(), z.size());
  for (const double value : grid) {
    const auto [report, rounding] = problem.solve(0, value);
    merge(fits.report, report);
    robust::warn_of_rounding(fits.report, value, rounding);
    for (Index k = 0; k < z.size(); ++k) {
      if (z[k] != value) continue;
      coefs.col(k) = problem.solver(0).solution().coef;
      scores.col(k) = problem.solver(0).solution().scores;
    }
    progress.advance();
  }
  coefs = problem.coefficients(std::move(coefs));
  fits.scores = problem.all_scores(scores, coefs);
  fits.coef = coefs.topRows(X.cols());
  fits.intercept = coefs.row(X.cols());
  return fits;
}

Matrix robust_loo_coefficients(const Data& X, VectorRef y, const Loss& loss, double z,
                               const IndexVector& rows, const RobustOptions& options,
                               MatrixRef start) {
  require_positive("z", z);
  require_rows(rows, X.rows());
  require_memory(16.0 * rows.size() * X.cols(), join(rows.size(), " sets of coefficients"));
  Problem problem(X, y, loss, options);
  problem.solve(0, z, start);
  const Vector influence = robust::leave_one_out(problem.side(), problem.solver(0)).influence;
  const IndexVector& kept = problem.kept();
  IndexVector places(rows.size());
  for (Index k = 0; k < rows.size(); ++k)
    places[k] = std::lower_bound(kept.begin(), kept.end() - 1, rows[k]) - kept.begin();
  Matrix coefs = problem.side().score_gradients(places);
  for_each_panel(rows.size(), coefs.rows(), [&](Index first, Index count) {
    problem.side().solve(coefs.middleCols(first, count));
  });
  for (Index k = 0; k < rows.size(); ++k) {
    const double length = kept[places[k]] == rows[k] ? influence[places[k]] : 0;
    coefs.col(k) = problem.solver(0).solution().coef + length * coefs.col(k);
  }
  return problem.coefficients(std::move(coefs));
}

}  // namespace rmtfast
