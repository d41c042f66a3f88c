// Limits of double arithmetic.
#pragma once

#include <limits>

namespace rmtfast {

inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace rmtfast
