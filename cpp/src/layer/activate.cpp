#include "layer/activate.hpp"

#include <algorithm>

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

// ReLU rounds nothing, so it needs no copy in double. x − x is 0 unless x is not finite.
template <class T>
bool rectify(T* values, const double* shifts, Index count) {
  T probe = 0;
  simd::run([=, &probe] {
    T sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = 0; i < count; ++i) {
      const T x = static_cast<T>(values[i] + shifts[i]);
      sum += x - x;
      values[i] = x > 0 ? x : 0;
    }
    probe = sum;
  });
  return probe == 0;
}

}  // namespace

template <class T>
bool activate(Activation activation, T* values, Index count, const double* shifts) {
  if (activation == Activation::relu && shifts) return rectify(values, shifts, count);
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
