// An inner product for use inside simd::run, on vectors too short to be worth a call to BLAS.
#pragma once

#include "rmtfast/types.hpp"

namespace rmtfast::simd {

template <class T>
T dot(const T* x, const T* y, Index count) {
  T sum = 0;
#pragma omp simd reduction(+ : sum)
  for (Index i = 0; i < count; ++i) sum += x[i] * y[i];
  return sum;
}

}  // namespace rmtfast::simd
