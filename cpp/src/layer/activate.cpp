#include "layer/activate.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "simd/dispatch.hpp"
#include "simd/special.hpp"

namespace rmtfast {
namespace {

using simd::map;

// values = σ(values). `total` is at least the magnitude of each.
void evaluate(Activation activation, double* values, Index count, double total) {
  switch (activation) {
    case Activation::relu:
      return map(values, count, [](double x) { return x > 0 ? x : 0.0; });
    case Activation::erf:
      return map(values, count, [](double x) { return simd::erf(x); });
    case Activation::tanh:
      return map(values, count, [](double x) { return simd::tanh(x); });
    case Activation::sigmoid:
      return map(values, count, [](double x) { return simd::sigmoid(x); });
    case Activation::abs:
      return map(values, count, [](double x) { return std::fabs(x); });
    case Activation::cos:
      if (total <= simd::kCosLimit)
        return map(values, count, [](double x) { return simd::cos(x); });
      for (Index i = 0; i < count; ++i) values[i] = std::cos(values[i]);
      return;
    case Activation::identity:
      return;
  }
}

// to = from + shifts. Returns Σ|to|.
template <class T>
double load(const T* from, const double* shifts, Index count, double* to) {
  double total = 0;
  simd::run([=, &total] {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = 0; i < count; ++i) {
      to[i] = from[i] + shifts[i];
      sum += std::fabs(to[i]);
    }
    total = sum;
  });
  return total;
}

// ReLU rounds nothing, so it needs no copy in double. Returns whether all values were finite.
template <class T>
bool rectify(T* values, Index count) {
  bool finite = true;
  simd::run([=, &finite] {
    // The loop vectorises only with local bounds, and a count of the same width as T.
    T* const line = values;
    const Index length = count;
    std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t> bad = 0;
    for (Index i = 0; i < length; ++i) {
      const T x = line[i];
      bad += !(std::fabs(x) <= std::numeric_limits<T>::max());
      line[i] = x > 0 ? x : T{0};
    }
    finite = bad == 0;
  });
  return finite;
}

}  // namespace

template <class T>
bool activate(Activation activation, T* values, Index count, const double* shifts) {
  if (activation == Activation::relu && !shifts) return rectify(values, count);
  constexpr Index chunk = 512;  // Stays in the first-level cache between the passes.
  static constexpr double zeros[chunk] = {};
  alignas(64) double buffer[chunk];
  for (Index first = 0; first < count; first += chunk) {
    const Index length = std::min(chunk, count - first);
    T* const part = values + first;
    const double total = load(part, shifts ? shifts + first : zeros, length, buffer);
    const auto finite = [](double x) { return std::isfinite(x); };
    if (!finite(total) && !std::all_of(buffer, buffer + length, finite)) return false;
    evaluate(activation, buffer, length, total);
    simd::run([part, length, from = +buffer] {
      for (Index i = 0; i < length; ++i) part[i] = static_cast<T>(from[i]);
    });
  }
  return true;
}

template bool activate<float>(Activation, float*, Index, const double*);
template bool activate<double>(Activation, double*, Index, const double*);

}  // namespace rmtfast
