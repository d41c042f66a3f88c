// The Gaussian moments of an activation, equation (22).
// By Price's theorem, the derivative of a covariance in r is spread_u·spread_v·E σ′(u)σ′(v). So for
// a ramp and for a Gaussian step it is an integral over r of the bivariate normal density φ₂.
#include "layer/gaussian_response.hpp"

#include <algorithm>
#include <utility>

#include "base/constants.hpp"
#include "simd/dispatch.hpp"
#include "simd/elementary.hpp"

namespace rmtfast {
namespace {

double normal_density(double x) { return 0.3989422804014327 * std::exp(-x * x / 2); }

// mean/spread, cut off where φ underflows.
double standardised(double mean, double spread) {
  return mean == 0 ? 0 : std::clamp(mean / spread, -40.0, 40.0);
}

// Runs body(k, φ(a) He_k(−a)/√k!) for k < count. Times √k!, that is φ's kth derivative at a.
template <class Body>
void for_each_hermite_function(double a, Index count, Body body) {
  double before = 0, value = normal_density(a), root = 0;
  for (Index k = 0; k < count; ++k) {
    body(k, value);
    const double next_root = std::sqrt(k + 1.0);
    before = std::exchange(value, (-a * value - root * before) * (1 / next_root));
    root = next_root;
  }
}

// The 16-point Gauss–Legendre rule on [0, 1].
struct Rule {
  static constexpr int size = 16;
  double nodes[size], weights[size];

  Rule() {
    for (int i = 0; i < size; ++i) {
      double x = std::cos(kPi * (i + 0.75) / (size + 0.5)), slope = 0;
      for (int step = 0; step < 6; ++step) {
        double before = 0, value = 1;
        for (int m = 0; m < size; ++m) {
          before = std::exchange(value, ((2 * m + 1) * x * value - m * before) / (m + 1));
        }
        slope = size * (x * value - before) / (x * x - 1);
        x -= value / slope;
      }
      nodes[i] = (1 + x) / 2;
      weights[i] = 1 / ((1 - x * x) * slope * slope);
    }
  }
};

// ∫₀^r (level + slope·t) φ₂(a, b; t) dt, for r ≥ 0 and gap = 1 − r. With t = tanh s, the layer at
// t = 1 is gone and the integrand is analytic in a strip, so panels of fixed width converge.
double density_integral(double a, double b, double r, double gap, double level, double slope) {
  static const Rule rule;
  const double end = std::min(std::log1p(2 * r / gap) / 2, 37.0);
  const int panels = static_cast<int>(end / 0.9) + 1;
  const double width = end / panels, apart = (a - b) * (a - b) / 8, product = a * b / 2;
  double total = 0;
  simd::run([=, &total] {
    double sums[Rule::size] = {};
    for (int panel = 0; panel < panels; ++panel) {
#pragma omp simd
      for (int i = 0; i < Rule::size; ++i) {
        const double grown = simd::expm1(width * (panel + rule.nodes[i]));
        const double shrunk = 1 / (1 + grown), twice_cosh = 1 + grown + shrunk;
        const double sech = 1 / twice_cosh, t = grown * (1 + shrunk) * sech;
        const double exponent = apart * twice_cosh * twice_cosh + product * (1 + shrunk * shrunk);
        sums[i] += (level + slope * t) * sech * simd::exp(-exponent);
      }
    }
    for (int i = 0; i < Rule::size; ++i) total += rule.weights[i] * sums[i];
  });
  return total * width / kPi;
}

class Linear final : public GaussianResponse {
  double mean(Unit u) const override { return u.mean; }
  double covariance(Unit u, Unit v, double r) const override { return r * u.spread * v.spread; }
};

class Cosine final : public GaussianResponse {
  double mean(Unit u) const override {
    return std::cos(u.mean) * std::exp(-u.spread * u.spread / 2);
  }

  // exp(−(s_u² + s_v²)/2) [cos μ_u cos μ_v (cosh K − 1) + sin μ_u sin μ_v sinh K], for the
  // covariance K of u and v, with e^|K| moved out of the bracket so that nothing overflows.
  double covariance(Unit u, Unit v, double r) const override {
    const double both = u.spread * v.spread, apart = u.spread - v.spread;
    const double rise = -std::expm1(-std::abs(r) * both);
    const double even = std::cos(u.mean) * std::cos(v.mean) * rise;
    const double odd = std::sin(u.mean) * std::sin(v.mean) * std::copysign(2 - rise, r);
    return std::exp(-apart * apart / 2 - (1 - std::abs(r)) * both) * rise * (even + odd) / 2;
  }
};

// σ(u) = u above zero, and leak·u below.
class Ramp final : public GaussianResponse {
 public:
  explicit Ramp(double leak) : leak_(leak), kink_(1 - leak) {}

  double mean(Unit u) const override {
    const double a = standardised(u.mean, u.spread);
    return u.mean * mean_slope(a) + kink_ * u.spread * normal_density(a);
  }

  double covariance(Unit u, Unit v, double r) const override {
    const double a = standardised(u.mean, u.spread), b = standardised(v.mean, v.spread);
    const double size = std::abs(r);
    const double curved =
        a == 0 && b == 0
            ? (r * std::asin(r) - r * r / (1 + std::sqrt((1 - r) * (1 + r)))) / (2 * kPi)
            : density_integral(a, r < 0 ? -b : b, size, 1 - size, size, -1);
    return u.spread * v.spread * (r * mean_slope(a) * mean_slope(b) + kink_ * kink_ * curved);
  }

  Index cheap_terms(bool centred) const override { return centred ? 0 : 96; }

  void hermite(Unit u, Index count, double* out) const override {
    const double a = standardised(u.mean, u.spread);
    out[0] = u.spread * mean_slope(a);
    for_each_hermite_function(a, count - 1, [&](Index k, double value) {
      out[k + 1] = kink_ * u.spread * value / std::sqrt((k + 1.0) * (k + 2.0));
    });
  }

 private:
  double mean_slope(double a) const { return leak_ + kink_ * normal_cdf(a); }

  double leak_, kink_;
};

// σ(u) = Σ height·Φ(u/width), less its value at zero if σ is odd.
class Steps final : public GaussianResponse {
 public:
  struct Step {
    double height, width;
  };
  Steps(bool odd, std::vector<Step> steps) : odd_(odd), steps_(std::move(steps)) {}

  double mean(Unit u) const override {
    double sum = 0;
    for (const Step& step : steps_) {
      const double a = smooth(u, step).level;
      sum += step.height * (odd_ ? std::erf(a * kRootHalf) / 2 : normal_cdf(a));
    }
    return sum;
  }

  double covariance(Unit u, Unit v, double r) const override {
    const double size = std::abs(r), sign = r < 0 ? -1 : 1;
    double sum = 0;
    for (const Step& first : steps_) {
      const Smoothed x = smooth(u, first);
      for (const Step& second : steps_) {
        const Smoothed y = smooth(v, second);
        const double rho = size * x.share * y.share;
        const double gap = 1 - size + size * (x.rest + x.share * y.rest);
        sum += first.height * second.height *
               (x.level == 0 && y.level == 0
                    ? std::atan2(rho, std::sqrt(gap * (1 + rho))) / (2 * kPi)
                    : density_integral(x.level, sign * y.level, rho, gap, 1, 0));
      }
    }
    return sign * sum;
  }

  Index cheap_terms(bool centred) const override {
    if (steps_.size() > 1) return 2048;
    return centred ? 0 : 96;
  }

  void hermite(Unit u, Index count, double* out) const override {
    std::fill_n(out, count, 0.0);
    for (const Step& step : steps_) {
      const Smoothed x = smooth(u, step);
      // Later terms are below 1e-18 of the first.
      const double needed = 2 + 42 / -std::log1p(-x.rest);
      double factor = step.height;
      for_each_hermite_function(
          x.level, needed < count ? static_cast<Index>(needed) : count,
          [&](Index k, double value) { out[k] += (factor *= x.share) * value; });
    }
    for (Index k = 0; k < count; ++k) out[k] /= std::sqrt(k + 1.0);
  }

 private:
  // Φ(u/width) is the chance that u exceeds an independent N(0, width²) threshold. Their difference
  // has the standardised mean `level`, and the correlation `share` = 1 − `rest` with u.
  struct Smoothed {
    double level, share, rest;
  };
  static Smoothed smooth(Unit u, Step step) {
    const double total = std::sqrt(u.spread * u.spread + step.width * step.width);
    return {standardised(u.mean, total), u.spread / total,
            step.width / total * step.width / (total + u.spread)};
  }

  bool odd_;
  std::vector<Step> steps_;
};

// A logistic variable is 2K times a normal one, where K has Kolmogorov's law (Andrews and Mallows,
// 1974). The trapezoidal rule in ln K turns that into steps that sum to height/(1 + e^(−u/width)).
std::vector<Steps::Step> logistic_steps(double height, double width) {
  constexpr double spacing = 0.125;
  std::vector<Steps::Step> steps;
  for (int i = -13; i <= 12; ++i) {
    const double K = std::exp(spacing * i);
    double density = 0;  // Of ln K, from whichever of its two theta series converges fast.
    for (int j = 1; j <= 6; ++j) {
      const double dual = (2 * j - 1) * (2 * j - 1) * kPi * kPi / (8 * K * K);
      density += K < 1 ? std::sqrt(2 * kPi) / K * (2 * dual - 1) * std::exp(-dual)
                       : (j % 2 ? 8 : -8) * j * j * K * K * std::exp(-2 * j * j * K * K);
    }
    steps.push_back({height * spacing * density, 2 * K * width});
  }
  return steps;
}

}  // namespace

std::unique_ptr<GaussianResponse> gaussian_response(Activation activation) {
  switch (activation) {
    case Activation::relu:
      return std::make_unique<Ramp>(0);
    case Activation::abs:
      return std::make_unique<Ramp>(-1);
    case Activation::erf:
      return std::make_unique<Steps>(true, std::vector<Steps::Step>{{2, kRootHalf}});
    case Activation::tanh:
      return std::make_unique<Steps>(true, logistic_steps(2, 0.5));
    case Activation::sigmoid:
      return std::make_unique<Steps>(false, logistic_steps(1, 1));
    case Activation::cos:
      return std::make_unique<Cosine>();
    case Activation::identity:
      break;
  }
  return std::make_unique<Linear>();
}

}  // namespace rmtfast
