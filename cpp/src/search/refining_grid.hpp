// The points between which a minimum is interpolated, where the caller's grid may be uneven.
#pragma once

#include "search/grid.hpp"

namespace rmtfast::search {

// At least `least` points, evenly spaced in log z, over the part of the range of z that lies
// between `floor` and `ceiling`. Empty if there is no such part.
inline Vector refining_grid(const Vector& z, double floor, double ceiling, double per_decade,
                            Index least) {
  const double low = std::max(z.minCoeff(), floor), high = std::min(z.maxCoeff(), ceiling);
  if (!(high > low * (1 + 1e-9))) return {};
  const double decades = std::log10(high / low);
  const double steps = std::max<double>(least - 1, std::ceil(per_decade * decades));
  Vector points = log_grid(low, high, steps / decades);
  points[points.size() - 1] = high;
  return points;
}

}  // namespace rmtfast::search
