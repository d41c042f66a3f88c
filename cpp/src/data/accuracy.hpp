// The ways to factorise a sample, and the error that each may leave before the next takes over.
#pragma once

#include <algorithm>

#include "rmtfast/data.hpp"

namespace rmtfast::sample {

// In order of accuracy and cost. The last works on X itself by QR, so it loses the digits of the
// condition number's square root where a Gram matrix loses all of its digits.
enum class Method { single_gram, double_gram, orthogonal };

constexpr double epsilon_of(Method method) {
  return method == Method::single_gram ? 0x1p-23 : 0x1p-52;
}
constexpr double tolerance_of(Method method) { return method == Method::single_gram ? 1e-3 : 1e-7; }

inline bool gains_from_floats(const Data& X) {
  return X.single_precision() && 1.0 * std::min(X.rows(), X.cols()) * X.rows() * X.cols() >= 1e7;
}

// Whether a few products of such numbers stay well inside the range of floats.
constexpr bool suits_floats(double magnitude) { return magnitude > 1e-10 && magnitude < 1e10; }

}  // namespace rmtfast::sample
