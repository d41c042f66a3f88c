// The public functions, and their warnings.
#include "sample/robust/path.hpp"

#include <cmath>
#include <map>
#include <tuple>

#include "base/report.hpp"
#include "sample/robust/refit_check.hpp"
#include "sample/robust/selection.hpp"

namespace rmtfast {
namespace {

using robust::Fits;
using robust::Problem;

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

// Where held-out scores cannot choose: the guess itself, or the nearest z of a given grid.
RobustFit guessed_fit(Problem& problem, const Fits& fits, bool given) {
  const double z = problem.guessed_z();
  if (!given) return problem.fit_at(z);
  return *std::min_element(fits.begin(), fits.end(), [z](const RobustFit& a, const RobustFit& b) {
    return std::fabs(std::log(a.z / z)) < std::fabs(std::log(b.z / z));
  });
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

void append(Report& report, const std::vector<std::string>& warnings) {
  report.warnings.insert(report.warnings.end(), warnings.begin(), warnings.end());
}

// Moves from the solution by one Newton step without each row at `places`.
Matrix steps_without(Problem& problem, const robust::Alo& alo, const IndexVector& places) {
  Matrix coefs = problem.side().score_gradients(places);
  for_each_panel(places.size(), coefs.rows(), [&](Index first, Index count) {
    problem.side().solve(coefs.middleCols(first, count));
  });
  for (Index k = 0; k < places.size(); ++k)
    coefs.col(k) = problem.solver(0).solution().coef + alo.influence[places[k]] * coefs.col(k);
  return coefs;
}

// Refits without the fold that scores each row at `places`.
Matrix refits_without(Problem& problem, const IndexVector& places, Report& report) {
  Matrix coefs(problem.side().size(), places.size());
  const std::map<Index, IndexVector> wanted = sample::rows_by_label(places);
  for (const auto& [scored, left_out] : problem.held_out().folds()) {
    Vector coef;
    for (const Index row : scored) {
      if (!wanted.count(row)) continue;
      if (coef.size() == 0) {
        require(problem.objective(0).has_minimum_without(left_out),
                "rows must leave both classes to fit, but the fold of row ", problem.kept()[row],
                " does not");
        auto refit = problem.solver(0).refit_without(left_out, problem.max_iterations());
        merge(report, refit.report);
        coef = std::move(refit.solution.coef);
      }
      for (const Index k : wanted.at(row)) coefs.col(k) = coef;
    }
  }
  return coefs;
}

RobustPath trace_path(const Data& X, MatrixRef Y, const Loss& loss, VectorRef z,
                      const RobustOptions& options, bool frugal) {
  const bool given = z.size() > 0;
  if (given) require_positive("z", z);
  Problem problem(X, Y, loss, options);
  problem.set_frugal(frugal);
  const search::Range range = given ? search::Range() : problem.range();
  const Vector grid =
      given ? distinct_descending(z) : search::log_grid(range.low, range.high, range.per_decade);
  // The last steps stand for the refinement.
  const Index closing_steps = grid.size() > 1 ? 4 * Y.cols() : 0;
  Progress progress("Newton path", grid.size() * Y.cols() + closing_steps);
  const bool can_choose = problem.held_out().can_choose();
  Fits fits = given ? problem.fit(grid, {}, &progress) : fit_default_grid(problem, range, progress);

  RobustPath path;
  if (can_choose) {
    const double work = 1.0 * X.rows() * X.cols() * std::min(X.rows(), X.cols());
    std::tie(path.best, path.edge) = robust::best_fit(problem, fits, work, !given);
  } else {
    path.best = guessed_fit(problem, fits, given);
  }
  if (frugal) {
    problem.set_frugal(false);
    path.best = problem.fit_at(path.best.z);
  }
  const std::vector<std::string> contradiction = robust::check_by_refits(problem, path.best);
  for (const RobustFit& fit : fits) {
    merge(path.report, fit.report);
    robust::warn_of_rounding(path.report, fit.z, fit.rounding_error);
  }
  if (path.edge != GridEdge::none)
    path.report.warnings.push_back(edge_warning(path.best.z, path.edge, given));

  fits.push_back(std::move(path.best));
  problem.publish(fits);
  warn_of_doubt(path.report, fits.back());
  const std::vector<std::string> at_every_z = problem.held_out_warnings();
  append(path.report, contradiction);
  append(path.report, at_every_z);
  for (RobustFit& fit : fits) {
    add_warnings(fit);
    append(fit.report, at_every_z);
    if (fit.z != fits.back().z || contradiction.empty()) continue;
    fit.doubtful = true;
    append(fit.report, contradiction);
  }
  path.best = std::move(fits.back());
  fits.pop_back();
  path.votes = VectorOf<bool>::Zero(X.rows());
  for (Index i = 0; i < problem.kept().size(); ++i)
    path.votes[problem.kept()[i]] = problem.held_out().votes()[i] > 0;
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

}  // namespace

RobustPath robust_path(const Data& X, MatrixRef Y, const Loss& loss, VectorRef z,
                       const RobustOptions& options) {
  return trace_path(X, Y, loss, z, options, false);
}

RobustPath robust::frugal_path(const Data& X, MatrixRef Y, const Loss& loss, VectorRef z,
                               const RobustOptions& options) {
  return trace_path(X, Y, loss, z, options, true);
}

void robust::require_room_for_path(const Data& X, const RobustOptions& options, bool default_grid) {
  const sample::TrainingSet given{X, Matrix::Zero(X.rows(), 1), options.sample_weight,
                                  options.fit_intercept};
  require_room(sample::checked_training_set(given, "y").first, default_grid);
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
                               MatrixRef start, Report* report) {
  require_positive("z", z);
  require_rows(rows, X.rows());
  require_memory(16.0 * rows.size() * X.cols(), join(rows.size(), " sets of coefficients"));
  Problem problem(X, y, loss, options);
  auto [outcome, rounding] = problem.solve(0, z, start);
  robust::warn_of_rounding(outcome, z, rounding);
  // Without a row of weight zero, the fit is the full one.
  const IndexVector& kept = problem.kept();
  std::vector<Index> listed, places;
  for (Index k = 0; k < rows.size(); ++k) {
    const auto place = std::lower_bound(kept.begin(), kept.end(), rows[k]);
    if (place == kept.end() || *place != rows[k]) continue;
    listed.push_back(k);
    places.push_back(place - kept.begin());
  }
  const IndexVector moved = Eigen::Map<const IndexVector>(places.data(), places.size());
  Matrix without;
  if (problem.held_out().folds().empty()) {
    const robust::Alo alo = robust::leave_out(problem.side(), problem.solver(0), problem.held_out(),
                                              options.max_iterations);
    without = steps_without(problem, alo, moved);
    if (const Index doubtful = alo.doubtful_samples(moved).count()) {
      outcome.warnings.push_back(join("approximate leave-one-out is doubtful at z = ", z, ": ",
                                      doubtful, " of the listed rows move the fit too far"));
    }
  } else {
    without = refits_without(problem, moved, outcome);
  }
  Matrix coefs = problem.solver(0).solution().coef.replicate(1, rows.size());
  for (Index k = 0; k < moved.size(); ++k) coefs.col(listed[k]) = without.col(k);
  if (report) *report = std::move(outcome);
  return problem.coefficients(std::move(coefs));
}

}  // namespace rmtfast
