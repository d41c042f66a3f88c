// Refuses data so small that their squares vanish, which would otherwise pass for constant.
#pragma once

#include "rmtfast/data.hpp"

namespace rmtfast {

// A mean square below this has lost digits, or soon will.
constexpr double kLeastSquare = 1e-280;

// `mean_square` is that of X's rows, about their mean if `centred`. X is read only if it is tiny.
void require_no_underflow(const char* name, const Data& X, bool centred, double mean_square);

}  // namespace rmtfast
