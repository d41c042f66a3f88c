#include "search/bracketed.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/constants.hpp"

namespace rmtfast::search {

Point minimise(const std::function<double(double)>& f, Point left, Point best, Point right,
               double tolerance) {
  constexpr double golden = 0.3819660112501051;
  double low = left.x, high = right.x;
  Point second = left, third = right;
  if (third.value < second.value) std::swap(second, third);
  double step = high - low, step_before = step;
  for (int evaluations = 0; evaluations < 200; ++evaluations) {
    if (std::max(best.x - low, high - best.x) <= 2 * tolerance) break;
    const double far = (best.x - low > high - best.x ? low : high) - best.x;
    // The vertex of the parabola through the three best points, while its steps keep shrinking.
    const double u = second.x - best.x, v = third.x - best.x;
    const double rise_u = v * (second.value - best.value), rise_v = u * (third.value - best.value);
    const double vertex = (v * rise_u - u * rise_v) / (2 * (rise_u - rise_v));
    const bool parabolic = std::abs(vertex) < std::abs(step_before) / 2 && best.x + vertex > low &&
                           best.x + vertex < high;
    step_before = parabolic ? step : far;
    step = parabolic ? vertex : golden * far;
    if (std::abs(step) < tolerance) step = std::copysign(tolerance, far);

    const Point trial{best.x + step, f(best.x + step)};
    if (trial.value < best.value) {
      (step > 0 ? low : high) = best.x;
      third = std::exchange(second, std::exchange(best, trial));
    } else {
      (step > 0 ? high : low) = trial.x;
      if (trial.value <= second.value || second.x == best.x) {
        third = std::exchange(second, trial);
      } else if (trial.value <= third.value || third.x == best.x) {
        third = trial;
      }
    }
  }
  return best;
}

// Chandrupatla's rule: inverse quadratic interpolation where it is monotone, else bisection.
double find_root(const std::function<double(double)>& f, Point a, Point b, double tolerance) {
  double t = 0.5;
  for (int evaluations = 0; evaluations < 2200; ++evaluations) {
    const Point nearest = std::abs(a.value) < std::abs(b.value) ? a : b;
    const double width = tolerance + kEpsilon * std::abs(nearest.x);
    const double margin = width / std::abs(b.x - a.x);
    if (nearest.value == 0 || !(margin < 0.5)) return nearest.x;
    const double x = a.x + std::clamp(t, margin, 1 - margin) * (b.x - a.x);
    const Point trial{x, f(x)};
    if ((trial.value > 0) != (a.value > 0)) std::swap(a, b);
    const Point c = std::exchange(a, trial);
    const double place = (a.x - b.x) / (c.x - b.x);
    const double height = (a.value - b.value) / (c.value - b.value);
    t = 0.5;
    if (height * height < place && (1 - height) * (1 - height) < 1 - place) {
      t = a.value / (b.value - a.value) * c.value / (b.value - c.value) +
          (c.x - a.x) / (b.x - a.x) * a.value / (c.value - a.value) * b.value / (c.value - b.value);
    }
  }
  return a.x;
}

}  // namespace rmtfast::search
