#include "theory/robust/normal_quadrature.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "base/constants.hpp"
#include "simd/dispatch.hpp"
#include "simd/elementary.hpp"

namespace rmtfast::theory {
namespace {

// Sixteen nodes integrate φ over 4.5 standard deviations to round-off. φ underflows beyond 36.
constexpr int kOrder = 16, kPoints = kOrder + 2, kMostRounds = 64;
constexpr double kWidth = 4.5, kReach = 36, kQuadratureTolerance = 1e-13;
constexpr std::size_t kMostPanels = 2000;

// The Gauss–Legendre rule on [−1, 1], then the two ends with no weight.
struct Stencil {
  std::array<double, kPoints> node{}, weight{};

  Stencil() {
    for (int i = 0; i < kOrder; ++i) {
      double x = -std::cos(kPi * (i + 0.75) / (kOrder + 0.5)), slope = 1;
      for (int step = 0; step < 6; ++step) {
        double previous = 1, legendre = x;
        for (int j = 2; j <= kOrder; ++j)
          previous = std::exchange(legendre, ((2 * j - 1) * x * legendre - (j - 1) * previous) / j);
        slope = kOrder * (previous - x * legendre) / (1 - x * x);
        x -= legendre / slope;
      }
      node[i] = x;
      weight[i] = 2 / ((1 - x * x) * slope * slope);
    }
    node[kOrder] = -1;
    node[kOrder + 1] = 1;
  }
};

struct Panel {
  const WeightedNormal* law;
  double low, high;  // In t.
  int outward = 0;   // −1 or +1 for the first or the last panel of its law.
};

void add_panels(Panel whole, const std::vector<Breakpoint>& breakpoints,
                std::vector<Panel>& panels) {
  const auto place = [&](const Breakpoint& point) {
    return ((point.position - whole.law->mean) + point.offset) / whole.law->std;
  };
  double low = whole.low;
  for (const Breakpoint& point : breakpoints) {
    const double cut = place(point);
    if (!(cut > low && cut < whole.high)) continue;
    panels.push_back({whole.law, low, cut, low == whole.low ? std::min(whole.outward, 0) : 0});
    low = cut;
  }
  panels.push_back(
      {whole.law, low, whole.high, low == whole.low ? whole.outward : std::max(whole.outward, 0)});
}

// The function and the weighted density at the points of a round's panels, kPoints for each.
struct Samples {
  Vector t, centre, deviation, density, value, slope;

  Samples(const std::vector<Panel>& panels, const Stencil& stencil, const Integrand& f) {
    const Index count = static_cast<Index>(panels.size()) * kPoints;
    for (Vector* column : {&t, &centre, &deviation, &density, &value, &slope})
      column->resize(count);
    Index i = 0;
    for (const Panel& panel : panels) {
      const double middle = (panel.low + panel.high) / 2, half = (panel.high - panel.low) / 2;
      for (int j = 0; j < kPoints; ++j, ++i) {
        t[i] = j < kOrder ? middle + half * stencil.node[j] : j == kOrder ? panel.low : panel.high;
        centre[i] = panel.law->mean;
        deviation[i] = panel.law->std * t[i];
        density[i] = panel.law->weight / std::sqrt(2 * kPi);
      }
    }
    simd::run([count, in = t.data(), out = density.data()] {
#pragma omp simd
      for (Index j = 0; j < count; ++j) out[j] *= simd::exp(-0.5 * in[j] * in[j]);
    });
    f(count, centre.data(), deviation.data(), value.data(), slope.data());
  }
};

struct PanelError {
  double size;   // ∫ |f| φ
  double error;  // Of integration by parts, for f φ and for t f φ.
  double noise;  // What rounding u can cause.
};

PanelError judge(const Panel& panel, const Stencil& stencil, const Samples& s, Index first) {
  const double half = (panel.high - panel.low) / 2;
  double size = 0, plain = 0, tilted = 0, steepest = 0;
  for (Index j = 0, i = first; j < kOrder; ++j, ++i) {
    const double weight = half * stencil.weight[j] * s.density[i];
    const double derivative = panel.law->std * s.slope[i] - s.t[i] * s.value[i];
    size += weight * std::abs(s.value[i]);
    plain += weight * derivative;
    tilted += weight * (s.t[i] * derivative + s.value[i]);
    const double magnitude = std::abs(s.centre[i]) + std::abs(s.deviation[i]);
    steepest = std::max(steepest, s.density[i] * magnitude * std::abs(s.slope[i]));
  }
  const Index low = first + kOrder, high = low + 1;
  const double at_low = s.value[low] * s.density[low], at_high = s.value[high] * s.density[high];
  const double reach = 1 + std::max(-panel.low, panel.high);
  return {size,
          std::abs(plain - (at_high - at_low)) +
              std::abs(tilted - (panel.high * at_high - panel.low * at_low)) / reach,
          16 * kEpsilon * steepest};
}

}  // namespace

QuadratureRule adapt_rule(const std::vector<WeightedNormal>& laws,
                          const std::vector<Breakpoint>& breakpoints, const Integrand& f) {
  static const Stencil stencil;
  std::vector<Panel> panels, next;
  for (const WeightedNormal& law : laws)
    for (int j = -2; j < 2; ++j)
      add_panels({&law, j * kWidth, (j + 1) * kWidth, (j == 1) - (j == -2)}, breakpoints, panels);
  const std::size_t most_panels = kMostPanels + 4 * panels.size();

  QuadratureRule rule;
  rule.nodes.reserve(2 * panels.size() * kOrder);
  std::vector<PanelError> errors;
  double accepted = 0, noise = 0;
  for (int round = 1; !panels.empty(); ++round, panels.swap(next), next.clear()) {
    const Samples samples(panels, stencil, f);
    double size = accepted;
    errors.clear();
    for (const Panel& panel : panels) {
      errors.push_back(judge(panel, stencil, samples, errors.size() * kPoints));
      size += errors.back().size;
      noise = std::max(noise, errors.back().noise);
    }
    const bool last = round == kMostRounds || !std::isfinite(size) ||
                      rule.nodes.size() / kOrder + 2 * panels.size() > most_panels;
    const double tolerance =
        kQuadratureTolerance * size + noise + std::numeric_limits<double>::min();

    for (std::size_t place = 0; place < panels.size(); ++place) {
      const Panel& panel = panels[place];
      const Index first = place * kPoints;
      if (panel.outward != 0 && !last) {
        // The second factor looks after E f², whose integrand peaks further out.
        const Index edge = first + kOrder + (panel.outward > 0);
        const double height = std::abs(samples.value[edge]), t = samples.t[edge];
        const double tail = height * samples.density[edge] * std::min(1 + height / size, 1e6);
        if (tail > 0.01 * kQuadratureTolerance * size && std::abs(t) < kReach) {
          const double low = panel.outward > 0 ? t : t - kWidth;
          add_panels({panel.law, low, low + kWidth, panel.outward}, breakpoints, next);
        }
      }
      if (!(errors[place].error <= tolerance)) {
        if (!last) {
          const double middle = (panel.low + panel.high) / 2;
          next.push_back({panel.law, panel.low, middle});
          next.push_back({panel.law, middle, panel.high});
          continue;
        }
        rule.resolved &= errors[place].error <= 1e3 * tolerance;
      }
      accepted += errors[place].size;
      const double half = (panel.high - panel.low) / 2;
      for (Index j = 0, i = first; j < kOrder; ++j, ++i)
        rule.nodes.push_back({half * stencil.weight[j] * samples.density[i], panel.law->mean,
                              panel.law->std, samples.t[i], samples.value[i], samples.slope[i]});
    }
    rule.resolved &= std::isfinite(size);
  }
  return rule;
}

}  // namespace rmtfast::theory
