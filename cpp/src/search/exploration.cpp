#include "search/exploration.hpp"

#include <algorithm>
#include <cmath>

namespace rmtfast::search {
namespace {

// A step of this ratio, a thirtieth of a decade, is not halved.
constexpr double kFinestStep = 1.08;
// A jump moves the points beside it half its height from a smooth curve. This adds a margin.
constexpr double kDepthPerRoughness = 3;

// How far each inner point lies from the cubic, in ln z, through its four nearest neighbours.
Vector roughness_of(const std::vector<JaggedPoint>& points) {
  const Index size = points.size(), neighbours = std::min<Index>(4, size - 1);
  Vector roughness = Vector::Zero(size), nodes(neighbours), values(neighbours);
  for (Index k = 1; k + 1 < size; ++k) {
    const Index first = std::clamp<Index>(k - neighbours / 2, 0, size - neighbours - 1);
    for (Index j = 0; j < neighbours; ++j) {
      const JaggedPoint& other = points[first + j + (first + j >= k)];
      nodes[j] = std::log(other.z), values[j] = other.value;
    }
    const double smooth = lagrange_weights(nodes, std::log(points[k].z)).dot(values);
    if (std::isfinite(points[k].value - smooth)) roughness[k] = std::abs(points[k].value - smooth);
  }
  return roughness;
}

Curve plain_curve(const std::vector<JaggedPoint>& points) {
  Curve curve;
  for (const JaggedPoint& point : points) curve.push_back({point.z, point.value});
  return curve;
}

// The middles of the steps to halve, descending.
std::vector<double> promising_middles(const std::vector<JaggedPoint>& points) {
  const Index size = points.size();
  const double best = points[least(plain_curve(points))].value;
  const Vector roughness = roughness_of(points);
  std::vector<double> middles;
  for (Index k = size - 2; k >= 0; --k) {
    const JaggedPoint &left = points[k], &right = points[k + 1];
    // The step's own ends, and one point beyond each.
    const Index first = std::max<Index>(k - 1, 0), end = std::min(k + 3, size);
    const double seen = kDepthPerRoughness * roughness.segment(first, end - first).maxCoeff();
    const double lowest = std::min(left.value - std::min(seen, left.depth),
                                   right.value - std::min(seen, right.depth));
    if (right.z > kFinestStep * left.z && lowest < best - kGainWorthSeeking * std::abs(best))
      middles.push_back(std::sqrt(left.z) * std::sqrt(right.z));
  }
  return middles;
}

}  // namespace

// As z grows the criterion tends to that of the constant fit, which may lie below a minimum further
// down. What is left to gain there is a few times the last step's gain at most.
void climb_while_promising(Curve curve, const Range& range,
                           const std::function<std::optional<double>(double)>& f) {
  constexpr double kStepsOfGain = 5;
  if (curve.size() < 2) return;
  const double best = curve[least(curve)].value;
  for (;;) {
    const double top = curve.back().value, gain = curve[curve.size() - 2].value - top;
    const double z = curve.back().x * std::pow(10.0, 1 / range.per_decade);
    const bool promising =
        gain > kGainThatMatters * std::abs(top) && top - kStepsOfGain * gain < best;
    if (!promising || z > range.ceiling || !std::isnormal(2 * z)) return;
    const std::optional<double> value = f(z);
    if (!value) return;
    curve.push_back({z, *value});
  }
}

Curve resolve_jumps(std::vector<JaggedPoint> points, const std::function<JaggedPoint(double)>& f) {
  for (;;) {
    const std::vector<double> middles = promising_middles(points);
    if (middles.empty()) return plain_curve(points);
    for (const double z : middles) points.push_back(f(z));
    std::sort(points.begin(), points.end(),
              [](const JaggedPoint& a, const JaggedPoint& b) { return a.z < b.z; });
  }
}

}  // namespace rmtfast::search
