// What holds for every loss: its kinks, the general proximal solver, and xi.
#include "rmtfast/loss.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "simd/elementary.hpp"

namespace rmtfast {
namespace {

using Limits = std::numeric_limits<double>;

// The double that has as many doubles between itself and a as between itself and b. Bisection by
// it closes any bracket in 64 steps.
double ordinal_midpoint(double a, double b) {
  const auto flip = [](std::int64_t bits) { return bits < 0 ? INT64_MIN - bits : bits; };
  const std::int64_t i = flip(simd::bit_cast<std::int64_t>(a));
  const std::int64_t j = flip(simd::bit_cast<std::int64_t>(b));
  return simd::bit_cast<double>(flip(i / 2 + j / 2 + (i % 2 + j % 2) / 2));
}

// The search for the root of the increasing F(x) = x − u + κℓ′(x).
struct Search {
  Index index;
  double x, low = -Limits::max(), high = Limits::max();
  double last_step = Limits::infinity(), step_before = Limits::infinity();
  bool bracket_closed = false;

  // Moves x, given ℓ′ and ℓ″ there. True once x is the root.
  bool advance(double u, double kappa, double first, double second) {
    const double residual = (x - u) + kappa * first, gradient = 1 + kappa * second;
    if (residual == 0) return true;
    if (std::isnan(residual)) return x = residual, true;
    (residual > 0 ? high : low) = x;
    double next = x - residual / gradient;
    const double step = std::fabs(next - x),
                 scale = std::max(std::fabs(x), std::fabs(u) / gradient);
    const bool usable = std::isfinite(gradient) && low <= next && next <= high;
    if (usable && step <= 2 * Limits::epsilon() * scale) return x = next, true;
    if (!usable || next == low || next == high || step > 0.5 * step_before) {
      // F′ ≥ 1, so the root is within |F| of x.
      const double reach = 2 * std::fabs(residual);
      next = ordinal_midpoint(std::max(low, x - reach), std::min(high, x + reach));
      bracket_closed = next == low || next == high;
    }
    step_before = std::exchange(last_step, std::fabs(next - x));
    x = next;
    return bracket_closed;
  }
};

// Entries [first, first + count) of a vector, or its only entry repeated, as a contiguous array.
const double* chunk_of(const VectorRef& values, Index first, Index count, Vector& buffer) {
  if (values.size() > 1 && values.innerStride() == 1) return values.data() + first;
  if (values.size() > 1) return (buffer = values.segment(first, count)).data();
  return buffer.setConstant(count, values[0]).data();
}

}  // namespace

Loss::~Loss() = default;

std::vector<double> Loss::kinks(double y) const {
  std::vector<double> scores = traits_.kinks;
  for (double& kink : scores) kink = is_margin() ? kink / y : kink + y;
  std::sort(scores.begin(), scores.end());
  return scores;
}

void Loss::proximal(Index count, const double* y, const double* u, const double* kappa, double* xi,
                    double* slope) const {
  std::vector<Search> open;
  for (Index i = 0; i < count; ++i) {
    const bool missing = std::isnan(y[i]) || std::isnan(u[i]) || std::isnan(kappa[i]);
    xi[i] = missing ? Limits::quiet_NaN() : u[i];
    if (slope) slope[i] = missing ? xi[i] : 1;
    if (std::isfinite(xi[i]) && kappa[i] > 0) open.push_back({i, u[i]});
  }
  Vector targets(open.size()), points(open.size()), first(open.size()), second(open.size());
  while (!open.empty()) {
    const Index size = open.size();
    for (Index k = 0; k < size; ++k) targets[k] = y[open[k].index], points[k] = open[k].x;
    evaluate(size, targets.data(), points.data(), nullptr, first.data(), second.data());
    Index kept = 0;
    for (Index k = 0; k < size; ++k) {
      Search search = open[k];
      const Index i = search.index;
      if (!search.advance(u[i], kappa[i], first[k], second[k])) {
        open[kept++] = search;
        continue;
      }
      xi[i] = search.x;
      const bool on_jump = search.bracket_closed && !traits_.differentiable;
      if (slope) slope[i] = on_jump ? 0 : 1 / (1 + kappa[i] * second[k]);
    }
    open.resize(kept);
  }
}

Proximal xi(const Loss& loss, VectorRef u, VectorRef kappa, VectorRef y, bool with_slope) {
  const Index count = u.size() != 1 ? u.size() : kappa.size() != 1 ? kappa.size() : y.size();
  require((kappa.size() == 1 || kappa.size() == count) && (y.size() == 1 || y.size() == count),
          "u, kappa and y must have the same length or length 1, but have ", u.size(), ", ",
          kappa.size(), " and ", y.size());
  for (Index i = 0; i < kappa.size(); ++i) {
    require(!(kappa[i] < 0) && !std::isinf(kappa[i]),
            "kappa must be finite and not negative, but holds ", kappa[i], " at position ", i);
  }
  const bool margin = loss.is_margin();
  for (Index i = 0; i < y.size(); ++i) {
    require(std::isnan(y[i]) || (margin ? std::fabs(y[i]) == 1 : std::isfinite(y[i])), "y must be ",
            margin ? "-1 or +1" : "finite", " for the ", loss.traits().name, " loss, but holds ",
            y[i], " at position ", i);
    require(!(loss.is_for_counts() && y[i] < 0), "y must not be negative for the ",
            loss.traits().name, " loss, but holds ", y[i], " at position ", i);
  }
  Proximal result{Vector(count), Vector(with_slope ? count : 0)};
  parallel_for(count, 8192, [&](Index begin, Index end) {
    const Index size = end - begin;
    Vector y_buffer, u_buffer, kappa_buffer;
    loss.proximal(size, chunk_of(y, begin, size, y_buffer), chunk_of(u, begin, size, u_buffer),
                  chunk_of(kappa, begin, size, kappa_buffer), result.xi.data() + begin,
                  with_slope ? result.slope.data() + begin : nullptr);
  });
  return result;
}

}  // namespace rmtfast
