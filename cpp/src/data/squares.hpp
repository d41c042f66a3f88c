// Refuses data whose squares overflow, or vanish and would pass for those of constants.
#pragma once

#include "rmtfast/data.hpp"

namespace rmtfast {

// A mean square below this has lost digits, or soon will.
constexpr double kLeastSquare = 1e-280;

// If `sum`, of X's squares, is not finite: names X's first NaN or infinity, or else the overflow.
void require_finite_squares(const char* name, const Data& X, double sum);

// `mean_square` is that of X's rows, about their mean if `centred`. X is read only if it is tiny.
void require_no_underflow(const char* name, const Data& X, bool centred, double mean_square);

}  // namespace rmtfast
