// What a head is asked to predict from a mixture: a number for each class, or a noisy linear model.
#pragma once

#include <limits>
#include <variant>

#include "rmtfast/types.hpp"

namespace rmtfast {

// The law of ε: scale·N(0, 1), or scale times Student's t where `df` is finite. A share
// `outlier_fraction` of the samples has N(outlier_mean, outlier_scale²) instead.
struct Noise {
  double scale = 1;
  double df = std::numeric_limits<double>::infinity();
  double outlier_fraction = 0, outlier_scale = 0, outlier_mean = 0;
};

// Throws std::invalid_argument unless `noise` is such a law, with a scale above zero.
RMTFAST_API void validate(const Noise& noise);

// y = xᵀcoef + intercept + ε, with ε independent of x.
struct LinearTargets {
  Vector coef;
  Noise noise = {};
  double intercept = 0;
};

RMTFAST_API void validate(const LinearTargets& targets, Index dimension);

// A vector has one target for each class.
using Targets = std::variant<Vector, LinearTargets>;

}  // namespace rmtfast
