// The test error of a ridge head on a random layer, at any width, from one eigendecomposition.
// The number of training samples stays the pilot's.
#pragma once

#include "rmtfast/forecast.hpp"
#include "rmtfast/layer.hpp"

namespace rmtfast {

struct WidthOptions {
  bool classification = false;  // Y is one-hot, and the error rate is forecast too.
  bool fit_intercept = true;
  std::uint64_t seed = 0;  // Of the probe units, and of the noise behind the error rates.
};

// The errors that are expected over layers of one width, at the z that is best by MSE.
struct WidthPoint {
  double width = 0;
  double z = Estimate::kNone;  // It grows with the width, and is infinite with it.
  double mse = Estimate::kNone, error_rate = Estimate::kNone;
  // Such layers may do better: the pilot cannot judge a smaller z, or its units are too unlike.
  bool is_bound = false;
};

struct WidthForecast {
  std::vector<WidthPoint> points;  // In the caller's order.
  WidthPoint floor;                // Of an infinite layer.
  Report report;
};

// From one layer's features X, whose columns must be exchangeable. Each width is at least 1, and
// may be infinite.
RMTFAST_API WidthForecast forecast_width(const Data& X, MatrixRef Y, VectorRef widths,
                                         WidthOptions options = {});

// From the inputs of layers that Layer::random would draw, with none fitted. It takes n×n memory.
RMTFAST_API WidthForecast forecast_width(const RandomLayerOptions& layer, const Data& inputs,
                                         MatrixRef Y, VectorRef widths, WidthOptions options = {});

}  // namespace rmtfast
