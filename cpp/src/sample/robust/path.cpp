// The search along z, and the public functions around it.
#include "rmtfast/robust_path.hpp"

#include <cmath>
#include <map>

#include "base/checks.hpp"
#include "search/bracketed.hpp"
#include "sample/robust/problem.hpp"

namespace rmtfast {
namespace {

using robust::kTolerableRounding;
using robust::Problem;
using Fits = std::vector<RobustFit>;  // By descending z.

// The default grid grows by this factor at a time, at most so often.
constexpr double kGrowth = 4;
constexpr int kMostGrowths = 16;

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

Index best_of(const Fits& fits) {
  Index best = 0;
  for (Index k = 1; k < Index(fits.size()); ++k)
    if (criterion(fits[k]) < criterion(fits[best])) best = k;
  return best;
}

// Whether the loss is least at an end of the grid and, over a factor e in z, still falls there by
// an amount that matters beside both its value and its range.
bool falls_at_edge(const Fits& fits) {
  const Index best = best_of(fits), last = fits.size() - 1;
  if (last == 0 || (best != 0 && best != last)) return false;
  const RobustFit &edge = fits[best], &inner = fits[best == 0 ? 1 : last - 1];
  double range = 0;
  for (const RobustFit& fit : fits)
    if (std::isfinite(fit.alo_loss)) range = std::max(range, fit.alo_loss - edge.alo_loss);
  const double rate = (inner.alo_loss - edge.alo_loss) / std::fabs(std::log(inner.z / edge.z));
  const double value = std::fabs(edge.alo_loss);
  return rate > std::max({1e-4 * std::min(value, range), 1e-9 * range, 1e-14 * value});
}

// The default grid ends where rounding or the solver gives out, and skips a z at which that fails.
void fit_to_scale(Problem& problem, Fits& fits) {
  while (fits.size() > 2 && !is_sound(fits.back())) fits.pop_back();
  for (Index k = fits.size() - 1; k-- > 0 && fits.size() > 2;)
    if (!fits[k].report.converged) fits.erase(fits.begin() + k);
  for (int growths = 0; growths < kMostGrowths && falls_at_edge(fits); ++growths) {
    const bool upward = best_of(fits) == 0;
    const double z = upward ? fits.front().z * kGrowth : fits.back().z / kGrowth;
    if (!std::isnormal(2 * z)) return;
    RobustFit fit = problem.fit_at(z);
    if (!is_sound(fit)) return;
    fits.insert(upward ? fits.begin() : fits.end(), std::move(fit));
  }
}

// Where the polynomial through `points` is least, between `left` and `right`.
double interpolated_minimum(const std::vector<search::Point>& points, search::Point left,
                            search::Point best, search::Point right) {
  const auto polynomial = [&](double x) {
    double sum = 0;
    for (const search::Point& a : points) {
      double term = a.value;
      for (const search::Point& b : points) term *= &a == &b ? 1 : (x - b.x) / (a.x - b.x);
      sum += term;
    }
    return sum;
  };
  return search::minimise(polynomial, left, best, right, 1e-5).x;
}

// Every trial costs a factorisation. On a smooth curve one is enough: at the minimum of a quartic
// through the grid, if adding it to the quartic's points does not move that minimum. At an end of
// the grid, one trial just inside tells whether the minimum lies between the last two points.
RobustFit refine(Problem& problem, const Fits& fits, double tolerance) {
  const Index k = best_of(fits), last = fits.size() - 1;
  RobustFit best = fits[k];
  const auto point = [](const RobustFit& fit) {
    return search::Point{std::log(fit.z), criterion(fit)};
  };
  const auto trial = [&](double log_z) {
    RobustFit fit = problem.fit_at(std::exp(log_z));
    const double loss = criterion(fit);
    if (loss < criterion(best)) best = std::move(fit);
    return loss;
  };
  const search::Point left = point(fits[std::min(k + 1, last)]);
  const search::Point right = point(fits[std::max<Index>(k - 1, 0)]);
  if (right.x - left.x <= 2 * tolerance) return best;
  if (k == 0 || k == last) {
    trial(k == 0 ? right.x - tolerance : left.x + tolerance);
    if (best.z == fits[k].z) return best;
  } else if (last >= 4) {
    std::vector<search::Point> points;
    for (Index j = 0; j < 5; ++j)
      points.push_back(point(fits[std::clamp<Index>(k, 2, last - 2) - 2 + j]));
    const double guess = interpolated_minimum(points, left, point(best), right);
    if (std::fabs(guess - std::log(best.z)) > 1e-5) {
      points.push_back({guess, trial(guess)});
      const double second_guess = interpolated_minimum(points, left, point(best), right);
      if (best.z != fits[k].z && std::fabs(second_guess - guess) < tolerance) return best;
    }
  }
  search::minimise(trial, left, point(best), right, tolerance);
  return best;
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
  if (fit.rounding_error > kTolerableRounding) {
    robust::warn_of_rounding(fit.report, fit.z, fit.rounding_error);
  }
  warn_of_doubt(fit.report, fit);
}

}  // namespace

RobustPath robust_path(const Data& X, MatrixRef Y, const Loss& loss, VectorRef z,
                       const RobustOptions& options) {
  const bool given = z.size() > 0;
  if (given) require_positive("z", z);
  Problem problem(X, Y, loss, options);
  const Vector grid = given ? distinct_descending(z) : problem.grid();
  // The last steps stand for the refinement.
  const Index closing_steps = grid.size() > 1 ? 4 * Y.cols() : 0;
  Progress progress("Newton path", grid.size() * Y.cols() + closing_steps);
  Fits fits = problem.fit(grid, {}, &progress);
  if (!given) fit_to_scale(problem, fits);

  RobustPath path;
  // A large problem settles for 1% in z.
  const double work = 1.0 * X.rows() * X.cols() * std::min(X.rows(), X.cols());
  RobustFit best = refine(problem, fits, work < 1e7 ? 1e-4 : 1e-2);
  if (falls_at_edge(fits)) {
    if (best.z == fits.front().z) path.edge = GridEdge::upper;
    if (best.z == fits.back().z) path.edge = GridEdge::lower;
  }
  for (const RobustFit& fit : fits) {
    robust::merge(path.report, fit.report);
    if (fit.rounding_error > kTolerableRounding && path.report.warnings.empty()) {
      robust::warn_of_rounding(path.report, fit.z, fit.rounding_error);
    }
  }
  if (path.edge != GridEdge::none) {
    path.report.warnings.push_back(join(
        "the best z, ", best.z, ", is the ", path.edge == GridEdge::upper ? "largest" : "smallest",
        " of the grid, and the loss still falls there", given ? ": widen the grid" : ""));
  }

  fits.push_back(std::move(best));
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
  return Problem(X, Y, loss, options).grid().reverse();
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
    robust::merge(fits.report, report);
    if (rounding > kTolerableRounding && fits.report.warnings.empty()) {
      robust::warn_of_rounding(fits.report, value, rounding);
    }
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
  for (const Index row : rows) {
    require(0 <= row && row < X.rows(), "rows must lie in [0, ", X.rows(), "), but holds ", row);
  }
  require_memory(16.0 * rows.size() * X.cols(), join(rows.size(), " sets of coefficients"));
  Problem problem(X, y, loss, options);
  problem.solve(0, z, start);
  const Vector push = robust::leave_one_out(problem.side(), problem.solver(0)).push;
  const IndexVector& kept = problem.kept();
  IndexVector places(rows.size());
  for (Index k = 0; k < rows.size(); ++k)
    places[k] = std::lower_bound(kept.begin(), kept.end() - 1, rows[k]) - kept.begin();
  Matrix coefs = problem.side().score_gradients(places);
  for_each_panel(rows.size(), coefs.rows(), [&](Index first, Index count) {
    problem.side().solve(coefs.middleCols(first, count));
  });
  for (Index k = 0; k < rows.size(); ++k) {
    const double length = kept[places[k]] == rows[k] ? push[places[k]] : 0;
    coefs.col(k) = problem.solver(0).solution().coef + length * coefs.col(k);
  }
  return problem.coefficients(std::move(coefs));
}

}  // namespace rmtfast
