// Lets tests reach the functions of simd_math.hpp and simd_special.hpp at the level in force.
#pragma once

#include <string>

#include "rmtfast/types.hpp"

namespace rmtfast::simd {

// The named function of each entry.
Vector elementary(const std::string& name, Vector x);

}  // namespace rmtfast::simd
