// The search over z that every path, theory and estimator uses. A family gives its range, its
// density and a function to evaluate.
#pragma once

#include <functional>
#include <vector>

#include "rmtfast/grid_edge.hpp"
#include "rmtfast/types.hpp"
#include "search/bracketed.hpp"

namespace rmtfast::search {

// A gain matters if it is this share of the criterion, or of the criterion's range if that is less.
constexpr double kGainThatMatters = 1e-3;

// A criterion to minimise, as points (z, value) by ascending z. A failure's value is infinite.
using Curve = std::vector<Point>;

// From values in any order. Of repeated z the first counts; a NaN is a failure.
Curve curve_of(VectorRef z, VectorRef values);

// The place of the least value. Of equal ones, that of the largest z.
Index least(const Curve& curve);

// The end at which the curve is least, if it gains something that matters, and more than
// `negligible`, over the last decade before that end.
GridEdge falling_edge(const Curve& curve, double negligible = 0);

struct Range {
  double low, high, per_decade;
  double floor, ceiling;  // Widening stops here.
  Index step = 1;         // It adds this many points at a time.
  double negligible = 0;
};

// low·10^(j/per_decade), up to the point nearest to `high`.
Vector log_grid(double low, double high, double per_decade);

// The criteria at ascending z, a column for each. No rows means that these z are out of reach.
using Evaluate = std::function<Matrix(const Vector& z)>;

// Evaluates the range's grid, and widens it at each end where some criterion still falls.
// Returns all the z that were evaluated, ascending.
Vector scan(const Range& range, const Evaluate& evaluate);

struct Minimum {
  double z, value;
  GridEdge edge;
};

// The minimum of f(z), whose values `curve` holds, to within `tolerance` in ln z. It takes few
// evaluations, and never leaves the curve's range.
Minimum refine(const Curve& curve, const std::function<double(double)>& f, double tolerance);

// With no evaluation: the minimum of the polynomial in ln z through `stencil` points around the
// point `best`.
Point interpolated_minimum(const Curve& curve, Index best, Index stencil);

// The polynomial through values f_j at `nodes` is Σ weights_j·f_j at x.
Vector lagrange_weights(const Vector& nodes, double x);

}  // namespace rmtfast::search
