#include "loss/consistency.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/checks.hpp"
#include "base/random.hpp"

namespace rmtfast {
namespace {

constexpr double kDifferenceStep = 1e-3;  // As a share of the reach.
constexpr double kTolerableMismatch = 0.01;
// The relative rounding error allowed in a function's values, which may come from float32.
constexpr double kValueNoise = 1e-6;

// ℓ, ℓ′ and ℓ″ as columns.
Matrix derivatives_at(const Loss& loss, const Vector& y, const Vector& scores) {
  Matrix values(y.size(), 3);
  loss.evaluate(y.size(), y.data(), scores.data(), &values(0, 0), &values(0, 1), &values(0, 2));
  return values;
}

double median_size(const VectorRef& values) {
  std::vector<double> sizes;
  for (const double value : values)
    if (std::isfinite(value) && value != 0) sizes.push_back(std::fabs(value));
  if (sizes.empty()) return 0;
  std::nth_element(sizes.begin(), sizes.begin() + sizes.size() / 2, sizes.end());
  return sizes[sizes.size() / 2];
}

}  // namespace

// Over a short interval, a function's slope lies between its derivatives at the two ends. A kink
// can break that on one side of a score, but not on both.
std::string derivative_mismatch(const Loss& loss, const Vector& y, double centre, double reach) {
  Random random(0);
  Vector scores(y.size());
  for (double& score : scores) score = centre + reach * (2 * random.uniform() - 1);
  const double step = kDifferenceStep * std::max(reach, kDifferenceStep * std::fabs(centre));
  const std::array<Matrix, 3> at{derivatives_at(loss, y, scores.array() - step),
                                 derivatives_at(loss, y, scores),
                                 derivatives_at(loss, y, scores.array() + step)};
  for (const int order : {1, 2}) {
    const double typical = median_size(at[1].col(order - 1));
    for (Index i = 0; i < y.size(); ++i) {
      const auto disagrees = [&](const Matrix& from, const Matrix& to) {
        const double slope = (to(i, order - 1) - from(i, order - 1)) / step;
        const auto [low, high] = std::minmax({from(i, order), to(i, order)});
        const double allowed = kTolerableMismatch * std::fabs(slope) +
                               kValueNoise * (std::fabs(to(i, order - 1)) + typical) / step;
        return std::isfinite(slope + low + high) &&
               (slope < low - allowed || slope > high + allowed);
      };
      if (!disagrees(at[0], at[1]) || !disagrees(at[1], at[2])) continue;
      return join("the ", loss.traits().name,
                  " loss must agree with its derivatives, but at y = ", y[i], " and a score of ",
                  scores[i], " its ", order == 1 ? "first" : "second", " derivative is ",
                  at[1](i, order), ", where finite differences give ",
                  (at[2](i, order - 1) - at[0](i, order - 1)) / (2 * step),
                  ". Each function must give one value for each score, and not their sum or mean");
    }
  }
  return {};
}

}  // namespace rmtfast
