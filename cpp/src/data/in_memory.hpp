// Access to data without a copy.
#pragma once

#include "rmtfast/data.hpp"

namespace rmtfast {

// X where it lies in memory as T; otherwise an empty view.
template <class T>
View<const T> in_memory(const Data& X) {
  if constexpr (std::is_same_v<T, float>) {
    return X.source().floats();
  } else {
    return X.source().doubles();
  }
}

}  // namespace rmtfast
