// Branch-free elementary functions, good to 2 ulps, that vectorise inside simd::run.
// NaN in gives NaN out.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#define RMTFAST_INLINE [[gnu::always_inline]] inline

namespace rmtfast::simd {

template <class To, class From>
RMTFAST_INLINE To bit_cast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// c0 + c1·x + c2·x² + …
RMTFAST_INLINE double polynomial(double, double c0) { return c0; }
template <class... Rest>
RMTFAST_INLINE double polynomial(double x, double c0, Rest... rest) {
  return c0 + x * polynomial(x, rest...);
}

// Adding this rounds a double below 2⁵¹ to an integer, which then sits in the low bits.
constexpr double kRounder = 0x1.8p52;
// ln 2 in two parts; the first has enough zero bits to be multiplied exactly.
constexpr double kLn2High = 0x1.62e42fee00000p-1, kLn2Low = 0x1.a39ef35793c76p-33;

// 2ᵏ for an integer k in [−1022, 1023].
RMTFAST_INLINE double power_of_two(double k) {
  return bit_cast<double>(bit_cast<std::uint64_t>(k + (kRounder + 1023)) << 52);
}

// eˣ = 2ᵏ(1 + result), from the Taylor series on |r| ≤ ln 2 / 2, split in even and odd halves.
RMTFAST_INLINE double reduced_expm1(double x, double& k) {
  k = (x * 1.4426950408889634 + kRounder) - kRounder;
  const double r = (x - k * kLn2High) - k * kLn2Low, s = r * r;
  const double even =
      polynomial(s, 1. / 2, 1. / 24, 1. / 720, 1. / 40320, 1. / 3628800, 1. / 479001600);
  const double odd =
      polynomial(s, 1. / 6, 1. / 120, 1. / 5040, 1. / 362880, 1. / 39916800, 1. / 6227020800);
  return r + s * (even + r * odd);
}

RMTFAST_INLINE double exp(double x) {
  x = x < -746 ? -746 : x;
  x = x > 710 ? 710 : x;
  double k;
  const double fraction = reduced_expm1(x, k);
  // Two factors reach the subnormals and infinity.
  const double half = (0.5 * k + kRounder) - kRounder;
  return (1 + fraction) * power_of_two(half) * power_of_two(k - half);
}

// eˣ − 1, for x ≤ 709.
RMTFAST_INLINE double expm1(double x) {
  x = x < -40 ? -40 : x;
  double k;
  const double fraction = reduced_expm1(x, k), scale = power_of_two(k);
  return (scale - 1) + scale * fraction;
}

// ln x, for finite x ≥ 2⁻¹⁰²². With x = 2ᵏ(1 + f) and s = f/(2 + f), ln(1 + f) = 2 artanh s.
RMTFAST_INLINE double log(double x) {
  constexpr std::uint64_t one = 0x3ff0000000000000, root_half = 0x3fe6a09e667f3bcd;
  const std::uint64_t exponent = (bit_cast<std::uint64_t>(x) + (one - root_half)) >> 52;
  const double k = bit_cast<double>(exponent | 0x4330000000000000) - (0x1p52 + 1023);
  const double f = bit_cast<double>(bit_cast<std::uint64_t>(x) - (exponent << 52) + one) - 1;
  const double s = f / (2 + f), t = s * s;
  const double series = t * polynomial(t, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15,
                                       2. / 17, 2. / 19, 2. / 21);
  return k * kLn2High + (f - (s * (f - series) - k * kLn2Low)) + x * 0;
}

// ln(1 + x), for finite x > −1. The second term restores what rounding 1 + x lost.
RMTFAST_INLINE double log1p(double x) {
  const double sum = 1 + x;
  return log(sum) + (x - (sum - 1)) / sum;
}

// 1/(1 + e⁻ˣ)
RMTFAST_INLINE double sigmoid(double x) {
  const double e = exp(-std::fabs(x));
  return (x >= 0 ? 1 : e) / (1 + e);
}

}  // namespace rmtfast::simd
