// The moments of a layer's features of Gaussian inputs, without sampling.
#pragma once

#include "rmtfast/layer.hpp"
#include "rmtfast/mixture.hpp"

namespace rmtfast {

// The dense mixture of x = σ(Ws + b), for s from the Gaussian classes of `inputs`, with the same
// counts. Covariances are good to about 1e-12 of the product of the two standard deviations, or to
// 1e-15 where a bounded activation is saturated. Thread-safe.
RMTFAST_API Mixture feature_mixture(const Layer& layer, const Mixture& inputs);

}  // namespace rmtfast
