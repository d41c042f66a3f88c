#include "simd/by_name.hpp"

#include <stdexcept>

#include "simd/special.hpp"

namespace rmtfast::simd {

Vector elementary(const std::string& name, Vector x) {
#define RMTFAST_TRY(function)                                      \
  if (name == #function) {                                         \
    map(x.data(), x.size(), [](double v) { return function(v); }); \
    return x;                                                      \
  }
  RMTFAST_TRY(exp)
  RMTFAST_TRY(expm1)
  RMTFAST_TRY(log)
  RMTFAST_TRY(log1p)
  RMTFAST_TRY(sigmoid)
  RMTFAST_TRY(erf)
  RMTFAST_TRY(tanh)
  RMTFAST_TRY(cos)
#undef RMTFAST_TRY
  throw std::invalid_argument("no vectorised function is named " + name);
}

}  // namespace rmtfast::simd
