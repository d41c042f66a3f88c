// Limits of double arithmetic, π, and the standard normal law.
#pragma once

#include <cmath>
#include <limits>

namespace rmtfast {

inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kPi = 3.141592653589793, kRootHalf = 0.7071067811865476;

inline double normal_cdf(double x) { return std::erfc(-x * kRootHalf) / 2; }

}  // namespace rmtfast
