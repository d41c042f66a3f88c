// Branch-free erf, tanh and cos, good to 4 ulps, that vectorise inside simd::run.
// NaN in gives NaN out.
#pragma once

#include "simd/dispatch.hpp"
#include "simd/elementary.hpp"

namespace rmtfast::simd {

// values = f(values), vectorised.
template <class Function>
void map(double* values, std::ptrdiff_t count, Function f) {
  run([=] {
#pragma omp simd
    for (std::ptrdiff_t i = 0; i < count; ++i) values[i] = f(values[i]);
  });
}

// erf a = 1 − exp(−a·h(a)), where h = −ln(erfc a)/a is smooth, so one formula serves every a ≥ 0.
// The polynomial is a least-squares fit of h on [0, 6], weighted for erf's relative error (1e-16).
RMTFAST_INLINE double erf(double x) {
  double a = std::fabs(x);
  a = a > 6 ? 6 : a;
  const double s = a * a;
  const double even = polynomial(
      s, 0.6366197723676065, -0.019128446961506233, 0.0016962108310453572, 2.5960919109077426e-05,
      -2.929700866702634e-05, 3.6044442328567307e-06, 8.754324267877297e-07, 1.2865086328605288e-08,
      -2.8130216803985694e-09, -8.73227579614409e-11, -4.345395420868638e-13);
  const double odd =
      polynomial(s, 0.10277260330009735, -0.00020919526361083863, -0.0005901484217144992,
                 6.427565946545448e-05, 2.7588234924433204e-06, -2.4629977719500093e-06,
                 -1.8525081455150724e-07, 6.37272502467011e-09, 6.193199161756411e-10,
                 7.982324678271833e-12, 1.0753366996931435e-14);
  return std::copysign(expm1(-(1.1283791670955126 * a + s * (even + a * odd))), x);
}

RMTFAST_INLINE double tanh(double x) {
  const double e = expm1(-2 * std::fabs(x));
  return std::copysign(e / (2 + e), x);
}

// Up to here the multiples of π/2 that `cos` subtracts are exact.
constexpr double kCosLimit = 1e6;

// cos x, for |x| ≤ kCosLimit. With |x| = (2k − 1)π/2 + r it is (−1)ᵏ sin r, and |r| ≤ π/2.
RMTFAST_INLINE double cos(double x) {
  const double a = std::fabs(x), rounded = (a * 0.3183098861837907 + 0.5) + kRounder;
  const double odd = 2 * (rounded - kRounder) - 1;
  const double r =
      ((a - odd * 0x1.921fb544p+0) - odd * 0x1.0b4611a6p-34) - odd * 0x1.3198a2e037073p-69;
  const double s = r * r;
  const double series = polynomial(s, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800,
                                   1. / 6227020800, -1. / 1307674368000, 1. / 355687428096000,
                                   -1. / 121645100408832000., 1. / 51090942171709440000.);
  double sine = r + r * s * series;
  sine = std::fabs(sine) > 1 ? std::copysign(1.0, sine) : sine;
  return bit_cast<double>(bit_cast<std::uint64_t>(sine) ^ (bit_cast<std::uint64_t>(rounded) << 63));
}

}  // namespace rmtfast::simd
