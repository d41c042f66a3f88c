#include "sample/robust/selection.hpp"

#include <cmath>

#include "base/report.hpp"
#include "search/exploration.hpp"

namespace rmtfast::robust {
namespace {

double criterion(const RobustFit& fit) {
  return fit.report.converged && !std::isnan(fit.alo_loss) ? fit.alo_loss : HUGE_VAL;
}

bool is_sound(const RobustFit& fit) {
  return fit.report.converged && fit.rounding_error <= kTolerableRounding;
}

search::Curve curve_of(const Fits& fits) {
  search::Curve curve;
  for (auto fit = fits.rbegin(); fit != fits.rend(); ++fit)
    curve.push_back({fit->z, criterion(*fit)});
  return curve;
}

const RobustFit& least_of(const Fits& fits) {
  return fits[fits.size() - 1 - search::least(curve_of(fits))];
}

// The scout sees only the slopes at the constant fit, and can miss a small column that tells once
// the large ones are fitted. So a fit that shrinks no column probes below the grid, and then one at
// each decade between. Returns the z down to which the grid should follow.
double probed_z(Problem& problem, const Fits& fits) {
  const double bottom = problem.negligible_z();
  double reach = fits.back().z, least = criterion(least_of(fits));
  if (!std::isnormal(bottom) || bottom > reach / 100) return reach;
  const auto gains = [&](const RobustFit& fit) {
    return is_sound(fit) && !fit.doubtful &&
           criterion(fit) < least - search::kGainThatMatters * std::fabs(least);
  };
  const RobustFit unshrunk = problem.fit_at(bottom);
  if (gains(unshrunk)) return bottom;
  // Leverages grow as z falls, so the ALO loss has no more left to gain than the training loss.
  const auto promising = [&](const RobustFit& fit) {
    return criterion(fit) - (fit.train_loss - unshrunk.train_loss) <
           least - search::kGainWorthSeeking * std::fabs(least);
  };
  for (RobustFit fit = fits.back(); fit.z > 100 * bottom && is_sound(fit) && promising(fit);) {
    fit = problem.fit_at(fit.z / 10);
    if (gains(fit)) reach = fit.z / 10, least = criterion(fit);
  }
  return reach;
}

void follow_small_columns(Problem& problem, const search::Range& range, Fits& fits) {
  const double reach = probed_z(problem, fits);
  while (fits.back().z > reach) {
    RobustFit fit = problem.fit_at(fits.back().z / std::pow(10.0, 1 / range.per_decade));
    if (!is_sound(fit)) return;
    fits.push_back(std::move(fit));
  }
}

// As a sample crosses a kink its curvature switches, and the other samples' steps jump. Their sum
// is the excess of the ALO loss over the training loss, and the jumps add up as a random walk.
search::JaggedPoint jagged_point(const Problem& problem, const RobustFit& fit) {
  constexpr double kSpreads = 2;
  const double excess = std::fabs(fit.alo_loss - fit.train_loss);
  return {fit.z, criterion(fit), kSpreads * excess / std::sqrt(problem.kept().size())};
}

}  // namespace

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
  search::climb_while_promising(curve_of(fits), range, [&](double z) -> std::optional<double> {
    RobustFit fit = problem.fit_at(z);
    if (!is_sound(fit)) return std::nullopt;
    return criterion(*fits.insert(fits.begin(), std::move(fit)));
  });
  // On separable classes, a fit at so small a z takes many steps.
  if (!problem.objective(0).loss->is_margin()) follow_small_columns(problem, range, fits);
  return fits;
}

// Every trial costs a factorisation, so a large problem settles for 1% in z.
std::pair<RobustFit, GridEdge> best_fit(Problem& problem, const Fits& fits, double work,
                                        bool thorough) {
  constexpr double kLargeWork = 1e7;
  RobustFit best = least_of(fits);
  const bool jagged = thorough && !problem.objective(0).loss->traits().kinks.empty();
  const auto trial = [&](double z) {
    RobustFit fit = problem.fit_at(z);
    search::JaggedPoint point = jagged_point(problem, fit);
    if (point.value >= criterion(best)) return point;
    if (jagged && fit.doubtful && !best.doubtful) {
      point.value = HUGE_VAL;  // A tooth that is in doubt displaces no fit that is not.
    } else {
      best = std::move(fit);
    }
    return point;
  };
  search::Curve curve = curve_of(fits);
  if (jagged) {
    std::vector<search::JaggedPoint> points;
    for (auto fit = fits.rbegin(); fit != fits.rend(); ++fit)
      points.push_back(jagged_point(problem, *fit));
    curve = search::resolve_teeth(std::move(points), trial);
  }
  const auto loss = [&](double z) { return trial(z).value; };
  const GridEdge edge = search::refine(curve, loss, work < kLargeWork ? 1e-4 : 1e-2).edge;
  return {std::move(best), edge};
}

}  // namespace rmtfast::robust
