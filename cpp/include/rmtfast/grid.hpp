// The choice of z by criteria of your own, such as a scorer's on your own folds.
#pragma once

#include <functional>
#include <vector>

#include "rmtfast/grid_edge.hpp"
#include "rmtfast/types.hpp"

namespace rmtfast {

// A row for each z and a column for each target, which gets a z of its own. Greater scores are
// better, and a NaN is a failure. `losses` is a smooth criterion beside them, or empty.
struct Ratings {
  Matrix scores, losses = {};
};

// Rates `first`, which ascends evenly in ln z. Widens it while a score or a loss improves at an
// end, and adds a point where a loss has a sharp minimum between two. `rate` must give losses.
RMTFAST_API void explore_grid(VectorRef first, const std::function<Ratings(const Vector& z)>& rate);

// For each target: the place of the best z, and the end at which its criterion still improves.
struct GridChoice {
  IndexVector best;
  std::vector<GridEdge> edge;
};
// A score such as accuracy has ties. The losses break them, or else the order of z.
RMTFAST_API GridChoice choose_on_grid(VectorRef z, const Ratings& ratings);

}  // namespace rmtfast
