// How far a fitted head's held-out loss would rise, at the same z, without each block of columns.
#pragma once

#include <cstdint>

#include "rmtfast/data.hpp"
#include "rmtfast/layer.hpp"
#include "rmtfast/loss.hpp"

namespace rmtfast {

// A head with an intercept and the penalty z‖β‖², with the n rows that it was fitted on.
struct FittedHead {
  Data X;        // n×p
  Matrix Y;      // n×d, as the loss takes them: numbers, ±1, or for the softmax one-hot rows.
  LossPtr loss;  // Null for ridge.
  double z;
  Matrix coef;  // p×d
  Vector intercept;
  Matrix loo_scores;
  bool refitted = false;  // As in RobustFit.
  // As in RobustOptions.
  Vector sample_weight = {};
  IndexVector groups = {};
  Index gap = 0;
};

// Block g is the columns from bounds[g] up to bounds[g + 1]. `seed` draws the rows that are scored
// where there are very many.
//
// One Newton step removes each block. That is exact for ridge, and nearly so with groups. For other
// losses it overstates a large rise, so the blocks that matter most are refitted, and correct the
// others. So is a block so wide that a fit without it costs less than the step.
RMTFAST_API Vector importances(const FittedHead& head, const IndexVector& bounds,
                               std::uint64_t seed = 0);

// For blocks of the centred `inputs` of the `layer` whose features are head.X. The head is refitted
// with each block at zero, ridge on at most 4,000 rows. If that would take over a second, refits
// behind the layer's first units rank the blocks; only the first are refitted, and scale the rest.
RMTFAST_API Vector importances(const FittedHead& head, const Layer& layer, const Data& inputs,
                               const IndexVector& bounds, std::uint64_t seed = 0);

}  // namespace rmtfast
