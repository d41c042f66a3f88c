// How often a Gaussian score is nearest to each class's target.
#pragma once

#include <cstdint>

#include "rmtfast/types.hpp"

namespace rmtfast {

// Entry (l, a) is the probability that a score from N(row l of `means`, V_l) is nearest to row a of
// the k×d `targets`, where `covariances` stacks the d×d matrices V_l, which may be singular. Ties
// go to the first class. Exact to round-off for two classes or one output; otherwise by seeded
// quasi-Monte-Carlo, good to about 1e-3. Thread-safe.
RMTFAST_API Matrix gaussian_confusion(MatrixRef means, MatrixRef covariances, MatrixRef targets,
                                      std::uint64_t seed = 0);

}  // namespace rmtfast
