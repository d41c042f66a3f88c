// Looks for lower values than a scan has found, where the shape of its curve leaves room for them.
#pragma once

#include <optional>

#include "search/grid.hpp"

namespace rmtfast::search {

// A gain of this share of the criterion is worth further evaluations.
constexpr double kGainWorthSeeking = 4e-3;

// Extends the grid upwards while the curve falls there fast enough to pass its least value.
// f gives the criterion, or nothing if z is out of reach.
void climb_while_promising(Curve curve, const Range& range,
                           const std::function<std::optional<double>(double z)>& f);

// A point of a curve that jumps. Nearby, its dips reach no further than `depth` below the value.
struct JaggedPoint {
  double z, value, depth;
};

// Halves each step of the ascending `points` in which a dip could reach below the least value.
// Returns them all, for `refine`.
Curve resolve_jumps(std::vector<JaggedPoint> points, const std::function<JaggedPoint(double z)>& f);

}  // namespace rmtfast::search
