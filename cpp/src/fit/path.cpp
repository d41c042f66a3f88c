#include "fit/path.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/report.hpp"
#include "fit/wild_row.hpp"
#include "search/exploration.hpp"

namespace rmtfast::fit {
namespace {

Vector distinct_descending(const VectorRef& z) {
  const std::set<double, std::greater<>> values(z.begin(), z.end());
  Vector descending(values.size());
  std::copy(values.begin(), values.end(), descending.begin());
  return descending;
}

double criterion(const RobustFit& fit) {
  return fit.report.converged && !std::isnan(fit.loo_loss) ? fit.loo_loss : HUGE_VAL;
}

void add_warnings(RobustFit& fit) {
  warn_of_rounding(fit.report, fit.z, fit.rounding_error);
  if (!fit.doubtful) return;
  fit.report.warnings.emplace_back(Warning::Code::approximation, fit.z,
                                   join("approximate leave-one-out is doubtful at z = ", fit.z,
                                        ", where one step cannot follow the fit without some rows: "
                                        "a path at this z alone refits them"));
}

// The rival is the z that is best for all rows but the worst.
void check_for_wild_row(const Problem& problem, RobustPath& path) {
  if (problem.held_out.classifies() || problem.outputs > 1) return;
  const Vector y = problem.targets(0);
  const auto losses = [&](const RobustFit& fit) {
    Vector values(y.size());
    problem.loss->evaluate(y.size(), y.data(), fit.loo_scores.data(), values.data(), nullptr,
                           nullptr);
    return values;
  };
  const RobustFit* rival = nullptr;
  double least = HUGE_VAL;
  for (const RobustFit& fit : path.fits) {
    if (fit.loo_scores.size() == 0 || !is_sound(fit)) continue;
    const Vector parts = losses(fit).cwiseProduct(problem.held_out.shares);
    const double others = parts.sum() - parts.maxCoeff();
    if (others < least) least = others, rival = &fit;
  }
  if (rival)
    warn_of_wild_row(problem.held_out, losses(path.best), losses(*rival), rival->z, path.report);
}

// The fits on a grid, and the search for the best.
class Walk {
 public:
  Walk(const Subject& subject, Solver& solver)
      : subject_(subject), solver_(solver), plan_(solver.plan()) {}

  std::map<double, RobustFit> take_fits() { return std::move(fits_); }

  void visit(const Vector& descending, Progress& progress) {
    if (descending.size() == 1 && plan_.surveys_few_folds) {
      fits_[descending[0]].z = descending[0];  // With nothing to choose, `best` does all the work.
      return;
    }
    if (descending.size() == 1) {
      trial_ = solver_.leave_one_out(descending[0]);
      return keep(subject_.has_many_scores ? without_arrays(trial_) : trial_);
    }
    for (RobustFit& fit : solver_.survey(descending, false, &progress)) keep(std::move(fit));
  }

  void visit_default_grid(const search::Range& range, Progress& progress) {
    negligible_ = range.negligible;
    search::scan(range, [&](const Vector& z) -> Matrix {
      return fits_.empty()     ? first_stretch(z, progress)
             : extend_to(z[0]) ? Vector::Constant(1, criterion(fits_.at(z[0])))
                               : Vector();
    });
    search::climb_while_promising(curve(), range, [&](double z) -> std::optional<double> {
      if (!extend_to(z)) return std::nullopt;
      return criterion(fits_.at(z));
    });
    const double reach = probed_z(), stride = std::pow(10.0, 1 / range.per_decade);
    const auto lowest = [&] { return fits_.begin()->first; };
    while ((lowest() > reach || (lowest() > range.floor && falls_again())) &&
           extend_to(lowest() / stride))
      continue;
  }

  // A fit whose one step is in doubt, or which refits contradict, is refitted. It then wins only if
  // it is still the best, and otherwise the next is tried.
  RobustFit best(bool thorough) {
    if (plan_.surveys_few_folds) return settle_on_all_folds(refined_minimum(thorough));
    std::optional<RobustFit> best;
    std::set<double> tried;
    for (double z = refined_minimum(thorough); tried.insert(z).second; z = runner_up(tried).x) {
      RobustFit fit = settle(z);
      if (!fit.doubtful && !fit.refitted) solver_.check(fit);
      if (fit.doubtful && fit.report.converged) solver_.refit(fit, subject_.refitted_folds());
      // A polished loss differs a little from a surveyed one, which is no reason to try them all.
      const bool stands = !fit.refitted;
      if (fits_.count(z)) keep(fits_.at(z).loo_scores.size() ? fit : without_arrays(fit));
      if (!best || criterion(fit) < criterion(*best)) best = std::move(fit);
      if (stands || criterion(*best) <= runner_up(tried).value) break;
    }
    return std::move(*best);
  }

  // Where held-out scores cannot choose: the guess itself, or the nearest z of a given grid.
  RobustFit guess(bool given) {
    const double z = solver_.guessed_z();
    const auto nearer = [z](const auto& a, const auto& b) {
      return std::fabs(std::log(a.first / z)) < std::fabs(std::log(b.first / z));
    };
    const double chosen = given ? std::min_element(fits_.begin(), fits_.end(), nearer)->first : z;
    return plan_.surveys_few_folds ? settle_on_all_folds(chosen) : settle(chosen);
  }

  // The fit at z to full accuracy, with its arrays.
  RobustFit settle(double z) {
    if (trial_.z == z && trial_.loo_scores.size()) return std::exchange(trial_, {});
    const auto kept = fits_.find(z);
    if (kept != fits_.end() && kept->second.loo_scores.size()) return kept->second;
    return solver_.leave_one_out(z);
  }

  // Refits can move the loss at the chosen z above that of an end which was not chosen.
  GridEdge edge_at(double z) const {
    const bool is_end = z == fits_.begin()->first || z == fits_.rbegin()->first;
    return is_end ? search::falling_edge(curve(), negligible_) : GridEdge::none;
  }

 private:
  void keep(RobustFit fit) { fits_[fit.z] = std::move(fit); }

  static RobustFit without_arrays(const RobustFit& fit) {
    return {fit.z,
            fit.coef,
            fit.intercept,
            {},
            {},
            {},
            {},
            {},
            {},
            fit.train_loss,
            fit.loo_loss,
            fit.loo_error_rate,
            fit.doubtful,
            fit.refitted,
            fit.rounding_error,
            fit.report};
  }

  search::Curve curve() const {
    search::Curve points;
    for (const auto& [z, fit] : fits_) points.push_back({z, criterion(fit)});
    return points;
  }

  const RobustFit& least() const {
    return std::next(fits_.begin(), search::least(curve()))->second;
  }

  // The surveyed figures are off by what their few rows are, which is much the same at every z. So
  // their curves are moved to pass through this fit's.
  RobustFit settle_on_all_folds(double z) {
    RobustFit fit = solver_.leave_one_out(z);
    const auto nearest = fits_.lower_bound(z);
    const RobustFit& above = (nearest == fits_.end() ? std::prev(nearest) : nearest)->second;
    const RobustFit& below = nearest == fits_.begin() ? above : std::prev(nearest)->second;
    const double share =
        below.z == above.z ? 0 : std::log(above.z / z) / std::log(above.z / below.z);
    const double loss_shift =
        fit.loo_loss - (subject_.can_choose_z ? interpolated_minimum().value : above.loo_loss);
    const double error_shift =
        fit.loo_error_rate - (share * below.loo_error_rate + (1 - share) * above.loo_error_rate);
    for (auto& [value, other] : fits_) {
      other.loo_loss += loss_shift;
      other.loo_error_rate = std::clamp(other.loo_error_rate + error_shift, 0.0, 1.0);
    }
    if (fits_.count(z)) keep(without_arrays(fit));
    return fit;
  }

  RobustFit survey_at(double z) {
    return std::move(solver_.survey(Vector::Constant(1, z), false, nullptr)[0]);
  }

  // The fits at its lower end that are not sound are dropped, and any that does not converge.
  Vector first_stretch(const Vector& z, Progress& progress) {
    Fits fits = solver_.survey(z.reverse(), true, &progress);
    while (fits.size() > 2 && !is_sound(fits.back())) fits.pop_back();
    Vector values = Vector::Constant(z.size(), HUGE_VAL);
    for (Index k = fits.size(), left = k; k-- > 0;) {
      values[z.size() - 1 - k] = criterion(fits[k]);
      if (fits[k].report.converged || left <= 2) {
        keep(std::move(fits[k]));
      } else {
        --left;
      }
    }
    exhausted_ = fits_.begin()->first > z[0];
    return values;
  }

  // A z at which rounding or the solver gives out ends the grid.
  bool extend_to(double z) {
    RobustFit fit = survey_at(z);
    const bool sound = is_sound(fit);
    exhausted_ = exhausted_ || (!sound && z < fits_.begin()->first);
    if (sound) keep(std::move(fit));
    return sound;
  }

  // Even below a minimum, the loss falls again where a smaller scale of X comes into play.
  bool falls_again() const {
    search::Curve lowest = curve();
    if (exhausted_ || plan_.jagged || lowest.size() < 2) return false;
    lowest.resize(2);
    return search::falling_edge(lowest, negligible_) == GridEdge::lower;
  }

  // A small column may tell only once the large ones are fitted. So a fit that shrinks no column
  // looks below the grid, and then one at each decade between. Returns how far the grid should go.
  double probed_z() {
    const double bottom = plan_.negligible_z;
    double reach = fits_.begin()->first, lowest = criterion(least());
    if (!std::isnormal(bottom) || bottom > reach / 100) return reach;
    const auto gains = [&](const RobustFit& fit) {
      return is_sound(fit) && !fit.doubtful &&
             criterion(fit) < lowest - search::kGainThatMatters * std::fabs(lowest);
    };
    const RobustFit unshrunk = survey_at(bottom);
    if (gains(unshrunk)) return bottom;
    // Leverages grow as z falls, so the held-out loss has no more to gain than the training loss.
    const auto promising = [&](const RobustFit& fit) {
      return criterion(fit) - (fit.train_loss - unshrunk.train_loss) <
             lowest - search::kGainWorthSeeking * std::fabs(lowest);
    };
    for (RobustFit fit = fits_.begin()->second;
         fit.z > 100 * bottom && is_sound(fit) && promising(fit);) {
      fit = survey_at(fit.z / 10);
      if (gains(fit)) reach = fit.z / 10, lowest = criterion(fit);
    }
    return reach;
  }

  // The loss is closer to a polynomial in its logarithm.
  search::Point interpolated_minimum() const {
    constexpr Index kStencil = 4;
    search::Curve points = curve();
    const Index best = search::least(points), last = points.size() - 1;
    for (search::Point& point : points) point.value = std::log(point.value);
    const bool finite = std::all_of(points.begin(), points.end(),
                                    [](search::Point point) { return std::isfinite(point.value); });
    if (best == 0 || best == last || !finite) return curve()[best];
    const search::Point found = search::interpolated_minimum(points, best, kStencil);
    return {found.x, std::min(std::exp(found.value), least().loo_loss)};
  }

  // As a sample crosses a kink its curvature switches, and the other samples' steps jump. Their sum
  // is the excess of the held-out loss over the training loss, and the jumps add as a random walk.
  search::JaggedPoint jagged_point(const RobustFit& fit) const {
    constexpr double kSpreads = 2;
    const double excess = std::fabs(fit.loo_loss - fit.train_loss);
    return {fit.z, criterion(fit), kSpreads * excess / std::sqrt(subject_.rows)};
  }

  // The least of the grid, and of the trials that are not beside a z that has been settled.
  search::Point runner_up(const std::set<double>& settled) const {
    constexpr double kBeside = 0.1;  // In ln z.
    search::Point next{least().z, criterion(least())};
    for (const search::Point& trial : trials_) {
      const auto beside = [&](double z) { return std::fabs(std::log(z / trial.x)) < kBeside; };
      if (trial.value < next.value && std::none_of(settled.begin(), settled.end(), beside))
        next = trial;
    }
    return next;
  }

  // A `thorough` search also looks between the points that are not the grid's best.
  double refined_minimum(bool thorough) {
    if (fits_.size() == 1 || least().doubtful) return least().z;
    if (plan_.tolerance == 0) return interpolated_minimum().x;
    const RobustFit* best = &least();
    const auto trial = [&](double z) {
      RobustFit fit = survey_at(z);
      search::JaggedPoint point = jagged_point(fit);
      if (!fit.doubtful) trials_.push_back({z, point.value});
      if (point.value >= criterion(*best)) return point;
      if (fit.doubtful) {
        point.value = HUGE_VAL;  // A trial that is in doubt displaces no fit that is not.
      } else {
        best = &(trial_ = std::move(fit));
      }
      return point;
    };
    search::Curve points = curve();
    if (thorough && plan_.jagged) {
      std::vector<search::JaggedPoint> jagged;
      for (const auto& [z, fit] : fits_) jagged.push_back(jagged_point(fit));
      points = search::resolve_jumps(std::move(jagged), trial);
    }
    search::refine(points, [&](double z) { return trial(z).value; }, plan_.tolerance);
    return best->z;
  }

  const Subject& subject_;
  Solver& solver_;
  const SearchPlan plan_;
  std::map<double, RobustFit> fits_;
  std::vector<search::Point> trials_;  // Between the grid's points.
  RobustFit trial_;  // The best so far between the grid's points, or the only fit.

  double negligible_ = 0;
  bool exhausted_ = false;  // No smaller z is sound.
};

}  // namespace

RobustPath trace_path(const Subject& subject, Solver& solver, VectorRef z) {
  const bool given = z.size() > 0;
  if (given) require_positive("z", z);
  const search::Range range = given ? search::Range() : solver.range();
  const Vector grid =
      given ? distinct_descending(z) : search::log_grid(range.low, range.high, range.per_decade);
  const Index closing_steps = 4 * subject.outputs;  // They stand for the refinement and the check.
  std::optional<Progress> progress;
  progress.emplace("Trying regularisers", grid.size() * subject.outputs + closing_steps);

  Walk walk(subject, solver);
  given ? walk.visit(grid, *progress) : walk.visit_default_grid(range, *progress);
  if (solver.plan()
          .surveys_few_folds) {  // Most of the work is then still to come, and shows itself.
    progress->advance(grid.size() * subject.outputs + closing_steps);
    progress.reset();
  }
  RobustPath path;
  const bool can_choose = subject.can_choose_z;
  path.best = can_choose ? walk.best(!given) : walk.guess(given);
  if (can_choose) path.edge = walk.edge_at(path.best.z);

  std::map<double, RobustFit> fits = walk.take_fits();
  if (!fits.count(path.best.z)) merge(path.report, path.best.report);
  for (auto entry = fits.rbegin(); entry != fits.rend(); ++entry) {
    RobustFit& fit = entry->second;
    merge(path.report, fit.report);
    warn_of_rounding(path.report, fit.z, fit.rounding_error);
    add_warnings(fit);
  }
  if (path.report.converged) path.report.residual = path.best.report.residual;
  if (path.best.doubtful && path.best.report.converged && can_choose) {
    path.report.warnings.emplace_back(
        Warning::Code::approximation, path.best.z,
        join("approximate leave-one-out is doubtful at the best z, ", path.best.z,
             ", and refits did not converge there: check the held-out loss on test rows"));
  }
  add_warnings(path.best);
  if (path.edge != GridEdge::none)
    path.report.warnings.push_back(edge_warning(path.best.z, path.edge, given));

  for (auto& [value, fit] : fits)
    if (!given) path.fits.push_back(std::move(fit));
  for (const double value : z) path.fits.push_back(fits.at(value));
  if (progress) progress->advance(closing_steps);
  return path;
}

RobustPath trace_path(const Problem& problem, Solver& solver, VectorRef z) {
  const Subject subject{problem.rows(), problem.outputs, problem.has_many_scores(),
                        problem.held_out.can_choose_z, [&] { return problem.refitted_folds(); }};
  RobustPath path = trace_path(subject, solver, z);
  check_for_wild_row(problem, path);
  append(path.report, problem.held_out.warnings);
  for (RobustFit& fit : path.fits) {
    if (solver.plan().surveys_few_folds) fit.loo_scores = Matrix();  // Any that it has are rough.
    problem.publish(fit);
  }
  problem.publish(path.best);
  return path;
}

RobustFit fit_at(const Problem& problem, Solver& solver, double z) {
  require_positive("z", z);
  RobustFit fit = solver.leave_one_out(z);
  problem.publish(fit);
  add_warnings(fit);
  return fit;
}

RobustFits fits_at(const Problem& problem, Solver& solver, VectorRef z, MatrixRef start) {
  require_positive("z", z);
  const Vector grid = distinct_descending(z);
  Progress progress("Fitting", grid.size() * problem.outputs);
  RobustFits solved = solver.coefficients(
      grid, start.size() ? problem.scaled_coefficients(start) : Matrix(), progress);
  RobustFits fits{{}, std::move(solved.report)};
  for (const double value : z) {
    const Index place = std::find(grid.begin(), grid.end(), value) - grid.begin();
    fits.coefficients.push_back(problem.given_coefficients(solved.coefficients[place]));
  }
  return fits;
}

}  // namespace rmtfast::fit
