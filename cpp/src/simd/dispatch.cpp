#include "simd/dispatch.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/checks.hpp"
#include "rmtfast/execution.hpp"

namespace rmtfast {
namespace {

constexpr const char* kLevelNames[] = {"portable", "avx2", "avx512"};

simd::Level supported_level() {
#ifdef RMTFAST_X86_DISPATCH
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
    return simd::Level::portable;
  }
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                    __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  return wide ? simd::Level::avx512 : simd::Level::avx2;
#else
  return simd::Level::portable;
#endif
}

simd::Level allowed_level() {
  const char* name = std::getenv("RMTFAST_SIMD");
  if (!name || !*name) return simd::Level::avx512;
  for (int i = 0; i < 3; ++i)
    if (std::strcmp(name, kLevelNames[i]) == 0) return static_cast<simd::Level>(i);
  throw std::invalid_argument(
      join("RMTFAST_SIMD must be portable, avx2 or avx512, but is '", name, "'"));
}

}  // namespace

simd::Level simd::level() {
  static const Level chosen = std::min(supported_level(), allowed_level());
  return chosen;
}

const char* simd_level() { return kLevelNames[static_cast<int>(simd::level())]; }

}  // namespace rmtfast
