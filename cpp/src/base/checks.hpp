// Refusals of bad input. Each names the argument, its value and the rule.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include "rmtfast/execution.hpp"

namespace rmtfast {

template <class... Parts>
[[gnu::cold, gnu::noinline]] std::string join(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

// Throws std::invalid_argument with the joined message unless `rule` holds.
template <class... Parts>
void require(bool rule, const Parts&... message) {
  if (!rule) throw std::invalid_argument(join(message...));
}

// Names the first NaN or infinity, in row order. A single column is reported as a vector.
void require_finite(const char* name, MatrixRef values);

// For z and the like: finite and above zero. A vector must not be empty.
void require_positive(const char* name, double value);
void require_positive(const char* name, VectorRef values);

// Empty, or n finite weights, none negative and not all zero.
void require_weights(const Vector& sample_weight, Index n);

// Each of the listed rows is one of n.
void require_rows(const IndexVector& rows, Index n);

// One finite value for each class.
void require_per_class(const char* name, VectorRef values, Index classes);

}  // namespace rmtfast
