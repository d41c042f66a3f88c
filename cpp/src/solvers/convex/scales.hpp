// The default grid of a convex loss, which must reach every scale of X that bears on the targets.
#pragma once

#include "data/training_set.hpp"
#include "search/grid.hpp"

namespace rmtfast::convex {

// Refuse a problem whose Hessian, or the ridge fit that scouts for its grid, cannot fit in memory.
void require_room(const sample::TrainingSet& set);
void require_room_to_scout(const sample::TrainingSet& set);

// Of the variances that are not zero.
double variance_quantile(const Vector& variances, double share);

// `slopes` has ℓ′ at the best constant fit as its targets, and `curvature` is half the mean ℓ″
// there. `variances` are those of the bulk of each column, and `total` counts wild values too.
search::Range default_range(sample::TrainingSet slopes, const Vector& variances, double total,
                            double curvature);

}  // namespace rmtfast::convex
