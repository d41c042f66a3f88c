// A layer's features of a sample, computed block by block and never stored, and their kernel.
#pragma once

#include "rmtfast/data.hpp"
#include "rmtfast/layer.hpp"

namespace rmtfast {

// The layer sees (s − centre)/scale, entry by entry. An empty vector is skipped.
struct InputScaling {
  Vector centre = {}, scale = {};
};

// The n × layer.features() matrix with rows σ(Ws + b), for the rows s of `inputs`. Every read
// computes its block afresh, and may come from any thread; call to_matrix() to store them all.
// A read that meets a NaN or an infinity in `inputs` throws std::invalid_argument.
RMTFAST_API Data features(Layer layer, Data inputs, InputScaling scaling = {});

// K(i, j) = E σ(wᵀs_i + b)σ(wᵀs′_j + b), for the rows s of `inputs` and s′ of `others`: the limit
// of XX′ᵀ/p as Layer::random grows wide. The seed plays no part, and orthogonal rows are refused.
RMTFAST_API Matrix layer_kernel(const RandomLayerOptions& layer, const Data& inputs);
RMTFAST_API Matrix layer_kernel(const RandomLayerOptions& layer, const Data& inputs,
                                const Data& others);

}  // namespace rmtfast
