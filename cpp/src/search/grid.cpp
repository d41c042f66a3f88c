#include "search/grid.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace rmtfast::search {
namespace {

// Gains below these shares of the curve's range and of its value are rounding.
constexpr double kNoiseOfRange = 1e-9, kNoiseOfValue = 1e-13;
// How closely, in ln z, the minimum of an interpolant is found.
constexpr double kInterpolantTolerance = 1e-6;
// Five points, a quartic, predict a smooth curve's minimum at two or three points a decade.
constexpr Index kQuartic = 5;

Point in_log(Point point) { return {std::log(point.x), point.value}; }

// Up to `count` consecutive points around `best`, in ln z.
Curve stencil_around(const Curve& curve, Index best, Index count) {
  const Index size = curve.size();
  count = std::min(count, size);
  const Index first = std::clamp<Index>(best - count / 2, 0, size - count);
  Curve points;
  for (Index k = first; k < first + count; ++k) points.push_back(in_log(curve[k]));
  return points;
}

// The points on either side of `best`, in ln z. At an end, one of them is `best` itself.
std::pair<Point, Point> bracket(const Curve& curve, Index best) {
  const Index last = curve.size() - 1;
  return {in_log(curve[std::max<Index>(best - 1, 0)]), in_log(curve[std::min(best + 1, last)])};
}

Point polynomial_minimum(const Curve& points, Point left, Point best, Point right) {
  Vector nodes(points.size()), values(points.size());
  for (Index k = 0; k < nodes.size(); ++k) nodes[k] = points[k].x, values[k] = points[k].value;
  const auto polynomial = [&](double x) {
    return best.value + lagrange_weights(nodes, x).dot((values.array() - best.value).matrix());
  };
  return minimise(polynomial, left, best, right, kInterpolantTolerance);
}

}  // namespace

Curve curve_of(VectorRef z, VectorRef values) {
  std::map<double, double> sorted;
  for (Index k = 0; k < z.size(); ++k)
    sorted.emplace(z[k], std::isnan(values[k]) ? HUGE_VAL : values[k]);
  Curve curve;
  for (const auto& [x, value] : sorted) curve.push_back({x, value});
  return curve;
}

Index least(const Curve& curve) {
  Index best = curve.size() - 1;
  for (Index k = best; k-- > 0;)
    if (curve[k].value < curve[best].value) best = k;
  return best;
}

GridEdge falling_edge(const Curve& curve, double negligible) {
  const Index last = Index(curve.size()) - 1;
  if (last < 1) return GridEdge::none;
  const Index best = least(curve), inwards = best == 0 ? 1 : -1;
  if (best != 0 && best != last) return GridEdge::none;
  const auto decades = [&](Index k) { return std::abs(std::log10(curve[k].x / curve[best].x)); };
  Index inner = best + inwards;
  while (inner != last - best && decades(inner) < 1 - 1e-9) inner += inwards;

  double range = 0;
  for (const Point& point : curve)
    if (std::isfinite(point.value)) range = std::max(range, point.value - curve[best].value);
  const double value = std::abs(curve[best].value);
  const double gain = (curve[inner].value - curve[best].value) / std::max(1.0, decades(inner));
  const double noise = negligible + kNoiseOfRange * range + kNoiseOfValue * value;
  if (!(gain > kGainThatMatters * std::min(value, range) + noise)) return GridEdge::none;
  return best == 0 ? GridEdge::lower : GridEdge::upper;
}

Vector log_grid(double low, double high, double per_decade) {
  Vector z(1 + std::max(0L, std::lround(per_decade * (std::log10(high) - std::log10(low)))));
  for (Index j = 0; j < z.size(); ++j) z[j] = low * std::pow(10.0, j / per_decade);
  return z;
}

Vector scan(const Range& range, const Evaluate& evaluate) {
  Vector z = log_grid(range.low, range.high, range.per_decade);
  Matrix values = evaluate(z);
  const auto falls_at = [&](GridEdge end) {
    for (Index c = 0; c < values.cols(); ++c)
      if (falling_edge(curve_of(z, values.col(c)), range.negligible) == end) return true;
    return false;
  };
  for (const GridEdge end : {GridEdge::lower, GridEdge::upper}) {
    const bool below = end == GridEdge::lower;
    while (falls_at(end)) {
      const double edge = below ? z[0] : z[z.size() - 1];
      const double room = std::log10(below ? edge / range.floor : range.ceiling / edge);
      Vector more(std::lround(std::clamp<double>(room * range.per_decade, 0, range.step)));
      for (Index j = 0; j < more.size(); ++j)
        more[j] = edge * std::pow(10.0, (below ? j - more.size() : j + 1) / range.per_decade);
      if (more.size() == 0 || !std::isnormal(more[0]) || !std::isnormal(2 * more.sum())) break;
      const Matrix added = evaluate(more);
      if (added.rows() == 0) break;
      Vector longer(z.size() + more.size());
      Matrix taller(longer.size(), values.cols());
      longer << (below ? more : z), (below ? z : more);
      taller << (below ? added : values), (below ? values : added);
      z = std::move(longer);
      values = std::move(taller);
    }
  }
  return z;
}

// On a smooth curve one trial is enough: at the minimum of a quartic through the grid, if adding it
// to the quartic's points does not move that minimum. At an end of the grid, one trial just inside
// tells whether the minimum lies between the last two points.
Minimum refine(const Curve& curve, const std::function<double(double)>& f, double tolerance) {
  const Index k = least(curve), last = curve.size() - 1;
  Point best = curve[k];
  const auto improved = [&] { return best.x != curve[k].x; };
  const auto result = [&] {
    return Minimum{best.x, best.value, improved() ? GridEdge::none : falling_edge(curve)};
  };
  const auto trial = [&](double log_z) {
    const Point point{std::exp(log_z), f(std::exp(log_z))};
    if (point.value < best.value) best = point;
    return point.value;
  };
  const auto [left, right] = bracket(curve, k);
  if (right.x - left.x <= 2 * tolerance) return result();
  if (k == 0 || k == last) {
    trial(k == 0 ? left.x + tolerance : right.x - tolerance);
    if (!improved()) return result();
  } else if (last + 1 >= kQuartic) {
    Curve points = stencil_around(curve, k, kQuartic);
    const double guess = polynomial_minimum(points, left, in_log(best), right).x;
    if (std::abs(guess - std::log(best.x)) > 10 * kInterpolantTolerance) {
      points.push_back({guess, trial(guess)});
      const double second_guess = polynomial_minimum(points, left, in_log(best), right).x;
      if (improved() && std::abs(second_guess - guess) < tolerance) return result();
    }
  }
  minimise(trial, left, in_log(best), right, tolerance);
  return result();
}

Point interpolated_minimum(const Curve& curve, Index best, Index stencil) {
  const auto [left, right] = bracket(curve, best);
  const Point found =
      polynomial_minimum(stencil_around(curve, best, stencil), left, in_log(curve[best]), right);
  const bool lower = found.value < curve[best].value - kNoiseOfValue * std::abs(found.value);
  return lower ? Point{std::exp(found.x), found.value} : curve[best];
}

Vector lagrange_weights(const Vector& nodes, double x) {
  Vector weights = Vector::Ones(nodes.size());
  for (Index i = 0; i < nodes.size(); ++i)
    for (Index j = 0; j < nodes.size(); ++j)
      if (j != i) weights[i] *= (x - nodes[j]) / (nodes[i] - nodes[j]);
  return weights;
}

}  // namespace rmtfast::search
