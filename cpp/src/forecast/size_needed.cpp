#include "forecast/size_needed.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "base/checks.hpp"
#include "base/constants.hpp"

namespace rmtfast::sample {
namespace {

constexpr Index kDoublings = 8, kRefinements = 7;

// Forecasts at ascending sizes, all within reach.
struct Ladder {
  std::vector<ForecastPoint> points;
  Estimate ForecastPoint::* metric;
  double target;

  void add(const ForecastPoint& point) {
    if (point.reach == Reach::beyond) return;
    const auto later = [&](const ForecastPoint& other) { return other.size > point.size; };
    points.insert(std::find_if(points.begin(), points.end(), later), point);
  }
  Index size() const { return points.size(); }
  double excess(Index k, double Estimate::* part) const { return points[k].*metric.*part - target; }

  // The first point that meets the target, looking up or down from `start`; size() if none does.
  Index first_met(double start, double Estimate::* part) const {
    Index k = 0;
    while (k + 1 < size() && points[k].size < start) ++k;
    while (k < size() && excess(k, part) > 0) ++k;
    while (k > 0 && k < size() && excess(k - 1, part) <= 0) --k;
    return k;
  }

  // Errors are close to linear in 1/size.
  double crossing(double start, double Estimate::* part) const {
    const Index k = first_met(start, part);
    if (k == size()) return kInfinity;
    if (k == 0) return points[0].size;
    const double share = excess(k - 1, part) / (excess(k - 1, part) - excess(k, part));
    return std::ceil(1 / ((1 - share) / points[k - 1].size + share / points[k].size));
  }
};

}  // namespace

SizeNeeded size_needed(const LearningCurve& curve, Index pilot_size, Metric metric, double target) {
  const double n = pilot_size;
  const Index halvings = std::max<Index>(0, static_cast<Index>(std::log2(n / 8)));
  Vector sizes(halvings + 1 + kDoublings);
  for (Index k = 0; k < sizes.size(); ++k) sizes[k] = n * std::exp2(k - halvings);
  const Forecast coarse = curve.at(sizes);
  Ladder ladder{
      {}, metric == Metric::mse ? &ForecastPoint::mse : &ForecastPoint::error_rate, target};
  for (const ForecastPoint& point : coarse.points) ladder.add(point);
  ladder.add(coarse.floor);

  SizeNeeded needed;
  if (ladder.size() == 0) {
    needed.reason = coarse.floor.reason;
    return needed;
  }
  if (const Index k = ladder.first_met(n, &Estimate::value); k > 0 && k < ladder.size()) {
    const Vector inverse = Vector::LinSpaced(kRefinements + 2, 1 / ladder.points[k - 1].size,
                                             1 / ladder.points[k].size);
    const Forecast fine = curve.at(inverse.segment(1, kRefinements).cwiseInverse());
    for (const ForecastPoint& point : fine.points) ladder.add(point);
  }
  needed.size = {ladder.crossing(n, &Estimate::value), ladder.crossing(n, &Estimate::lower),
                 ladder.crossing(n, &Estimate::upper)};

  const ForecastPoint& floor = coarse.floor;
  if (std::isfinite(needed.size.value)) {
    const Index k = ladder.first_met(n, &Estimate::value);
    needed.reachable = true;
    needed.report = curve.at(Vector::Constant(1, needed.size.value)).report;
    if (k == 0) {
      needed.reason = "the target is met at the least size that can be forecast";
    } else if (ladder.points[k].reach == Reach::bound) {
      needed.reason = "fewer may do, with a smaller z than the pilot can judge";
    }
  } else if (floor.reach == Reach::bound) {
    needed.reason = "the target is below all that is within the pilot's reach";
  } else if (floor.reach == Reach::beyond) {
    needed.reason = "the floor is out of the pilot's reach: " + floor.reason;
  } else if (std::isfinite(needed.size.lower)) {
    needed.reason = join("the target is below the floor of ", std::setprecision(4),
                         (floor.*ladder.metric).value, ", but within the pilot's noise of it");
  } else {
    needed.reachable = false;
    needed.reason =
        join("the target is below the floor of ", std::setprecision(4),
             (floor.*ladder.metric).value, " that unlimited data reach with these features");
  }
  return needed;
}

}  // namespace rmtfast::sample
