// The learning curve read backwards: from an error to a size.
#pragma once

#include "rmtfast/forecast.hpp"

namespace rmtfast::sample {

SizeNeeded size_needed(const LearningCurve& curve, Index pilot_size, Metric metric, double target);

}  // namespace rmtfast::sample
