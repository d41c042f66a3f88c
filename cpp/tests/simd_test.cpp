// The vectorised elementary functions against the standard library's in long double.
#include <cfloat>
#include <vector>

#include "base/constants.hpp"
#include "base/random.hpp"
#include "reference.hpp"
#include "simd/special.hpp"

namespace rmtfast::test {
namespace {

std::vector<double> arguments_between(double low, double high) {
  Random random(0);
  std::vector<double> sizes{kPi / 2, 1, 720, 745};
  for (int k = 0; k < 600; ++k) {
    sizes.push_back(std::pow(10.0, 628 * random.uniform() - 320));
    sizes.push_back(std::pow(10.0, 10 * random.uniform() - 4));
    sizes.push_back(7 * random.uniform());
    if (k < 50)
      sizes.insert(sizes.end(),
                   {1 + 2e-9 * (random.uniform() - 0.5), kPi / 2 * random.index(600000)});
    if (k < 12) sizes.push_back(std::log(2.0) / 2 * k);
  }
  std::vector<double> x{low, high};
  for (const double size : sizes)
    for (const double value : {size, -size})
      if (low <= value && value <= high) x.push_back(value);
  return x;
}

template <class Function>
std::vector<double> mapped(std::vector<double> x, Function f) {
  simd::map(x.data(), x.size(), f);
  return x;
}

// Also that NaN gives NaN.
template <class Function>
void expect_ulps(Function f, long double (*exact)(long double), double low, double high,
                 double allowed) {
  const std::vector<double> x = arguments_between(low, high), found = mapped(x, f);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const long double truth = exact(x[i]);
    const double size = std::fabs(static_cast<double>(truth));
    ASSERT_LE(std::fabs(found[i] - truth) / (std::nextafter(size, HUGE_VAL) - size), allowed)
        << "at " << x[i];
  }
  for (const double value : mapped(std::vector<double>(19, NAN), f)) EXPECT_TRUE(std::isnan(value));
}

template <class Function>
void expect_limits(Function f, double below, double at_zero, double above) {
  EXPECT_EQ(mapped({-HUGE_VAL, -DBL_MAX, -1e3, 0, 1e3, DBL_MAX, HUGE_VAL}, f),
            (std::vector<double>{below, below, below, at_zero, above, above, above}));
}

#define RMTFAST_VECTORISED(name) [](double x) { return simd::name(x); }

TEST(Elementary, ErrorsInUlps) {
  const auto sigmoid = [](long double x) { return 1 / (1 + expl(-x)); };
  expect_ulps(RMTFAST_VECTORISED(exp), expl, -746, 709.78, 2);
  expect_ulps(RMTFAST_VECTORISED(expm1), expm1l, -800, 709, 2);
  expect_ulps(RMTFAST_VECTORISED(log), logl, DBL_MIN, DBL_MAX, 2);
  expect_ulps(RMTFAST_VECTORISED(log1p), log1pl, std::nextafter(-1.0, 0), DBL_MAX, 2);
  expect_ulps(RMTFAST_VECTORISED(sigmoid), sigmoid, -746, 800, 3);
  expect_ulps(RMTFAST_VECTORISED(erf), erfl, -30, 30, 4);
  expect_ulps(RMTFAST_VECTORISED(tanh), tanhl, -800, 800, 4);
  expect_ulps(RMTFAST_VECTORISED(cos), cosl, -1e6, 1e6, 4);
}

TEST(Elementary, Limits) {
  expect_limits(RMTFAST_VECTORISED(exp), 0, 1, HUGE_VAL);
  expect_limits(RMTFAST_VECTORISED(sigmoid), 0, 0.5, 1);
  expect_limits(RMTFAST_VECTORISED(erf), -1, 0, 1);
  expect_limits(RMTFAST_VECTORISED(tanh), -1, 0, 1);
}

#undef RMTFAST_VECTORISED

}  // namespace
}  // namespace rmtfast::test
