#include "rmtfast/grid.hpp"

#include <map>
#include <set>

#include "base/checks.hpp"
#include "search/grid.hpp"

namespace rmtfast {
namespace {

// A grid gains this many decades at a time, and this factor in all at either end.
constexpr double kDecadesPerStep = 2, kWidestGrid = 1e9;
// It gains a point, at one of this many parts of a step, to save this share of a loss.
constexpr double kPartsOfAStep = 4, kGainBetweenPoints = 3e-3;

// Adds the z at which a parabola through three points of an even grid dips well below its least.
void add_sharp_minima(const search::Curve& curve, std::set<double>& found) {
  const double least = curve[search::least(curve)].value;
  for (std::size_t k = 1; k + 1 < curve.size(); ++k) {
    const double left = curve[k - 1].value, middle = curve[k].value, right = curve[k + 1].value;
    const double offset = (left - right) / (2 * (left - 2 * middle + right));
    const bool dips =
        middle - offset * (left - right) / 4 < least - kGainBetweenPoints * std::abs(least);
    if (!dips || middle > left || middle > right) continue;
    const double part = std::round(kPartsOfAStep * offset) / kPartsOfAStep;
    const std::size_t below = k - (part < 0);
    if (part != 0)
      found.insert(curve[below].x *
                   std::pow(curve[below + 1].x / curve[below].x, part + (part < 0)));
  }
}

// The end at which `best` lies, if it has no equal and the criterion still falls there.
GridEdge edge_of_choice(const VectorRef& z, Index best, const Vector& criterion) {
  const GridEdge end = z[best] == z.maxCoeff()   ? GridEdge::upper
                       : z[best] == z.minCoeff() ? GridEdge::lower
                                                 : GridEdge::none;
  const bool has_equal = (z.array() != z[best] && criterion.array() == criterion.minCoeff()).any();
  return !has_equal && search::falling_edge(search::curve_of(z, criterion)) == end ? end
                                                                                   : GridEdge::none;
}

}  // namespace

void explore_grid(VectorRef first, const std::function<Ratings(const Vector&)>& rate) {
  require_positive("first", first);
  const double low = first[0], high = first[first.size() - 1];
  require(low < high, "first must ascend, but runs from ", low, " to ", high);
  const double per_decade = (first.size() - 1) / std::log10(high / low);
  std::map<double, Vector> losses;
  const search::Range range{low,
                            high,
                            per_decade,
                            low / kWidestGrid,
                            high * kWidestGrid,
                            std::lround(kDecadesPerStep * per_decade)};
  const Vector z = search::scan(range, [&](const Vector& points) {
    const Ratings rated = rate(points);
    require(rated.scores.rows() == points.size() && rated.losses.rows() == points.size(),
            "rate must give scores and losses for each z");
    for (Index k = 0; k < points.size(); ++k) losses[points[k]] = rated.losses.row(k);
    Matrix criteria(points.size(), rated.scores.cols() + rated.losses.cols());
    criteria << -rated.scores, rated.losses;
    return criteria;
  });
  std::set<double> between;
  Vector values(z.size());
  for (Index target = 0; target < losses.begin()->second.size(); ++target) {
    for (Index k = 0; k < z.size(); ++k) values[k] = losses[z[k]][target];
    add_sharp_minima(search::curve_of(z, values), between);
  }
  values.resize(between.size());
  std::copy(between.begin(), between.end(), values.begin());
  if (values.size()) rate(values);
}

GridChoice choose_on_grid(VectorRef z, const Ratings& ratings) {
  const bool has_losses = ratings.losses.size() > 0;
  require(z.size() > 0 && ratings.scores.rows() == z.size() &&
              (!has_losses || (ratings.losses.rows() == z.size() &&
                               ratings.losses.cols() == ratings.scores.cols())),
          "ratings must have a row for each z");
  GridChoice choice{IndexVector(ratings.scores.cols()), {}};
  for (Index target = 0; target < choice.best.size(); ++target) {
    const auto given = ratings.scores.col(target).array();
    require(!given.isNaN().all(),
            "scoring is NaN at every alpha: is it defined on each test fold?");
    const Vector scores = given.isNaN().select(-HUGE_VAL, given);
    const Vector criterion = has_losses ? Vector(ratings.losses.col(target)) : Vector(-scores);
    const double top = scores.maxCoeff(),
                 tie = has_losses && std::isfinite(top) ? 1e-12 * std::abs(top) : 0;
    Index best = -1;
    for (Index k = 0; k < z.size(); ++k)
      if (scores[k] >= top - tie && (best < 0 || criterion[k] < criterion[best])) best = k;
    choice.best[target] = best;
    choice.edge.push_back(edge_of_choice(z, best, criterion));
  }
  return choice;
}

}  // namespace rmtfast
