// The ξ equation (12) for losses with no closed form.
// The logistic and exponential losses. In margins their proximal equation is m = v + t(m), with
// t = −κℓ′. A start from Wright's ω function is close enough for two or three fourth-order steps.
#include "loss/formula_loss.hpp"

namespace rmtfast {
namespace {

// t(m), −t′(m), t″(m) and −t‴(m).
struct Shift {
  double t, d1, d2, d3;
};

// ln x to within 0.006, from the exponent and a parabola through the mantissa.
RMTFAST_INLINE double rough_log(double x) {
  const auto bits = simd::bit_cast<std::uint64_t>(x);
  const double exponent = simd::bit_cast<double>(bits >> 52 | 0x4330000000000000) - (0x1p52 + 1023);
  const double f = simd::bit_cast<double>((bits & 0x000fffffffffffff) | 0x3ff0000000000000) - 1;
  return 0.6931471805599453 * (exponent + f + 0.346 * f * (1 - f));
}

// The root of t + ln t = x, to within 0.08.
RMTFAST_INLINE double rough_omega(double x) {
  const double large = x > 1 ? x : 1, small = x > -3 ? x + 3 : 0, log = rough_log(large);
  return x > 1 ? large - log + log / large : small * small / 16;
}

struct Logistic {
  Derivatives at(double y, double s) const {
    const double m = y * s, e = simd::exp(-std::fabs(m)), larger = 1 / (1 + e);
    return {(m < 0 ? -m : 0) + simd::log1p(e), -y * (m < 0 ? 1 : e) * larger, e * larger * larger};
  }
  // −m solves the same equation for −(v + κ), so the root can be taken to be positive.
  static bool reflected(double v, double kappa) { return v < -0.5 * kappa; }
  static double start(double v, double kappa) {
    const double omega = rough_omega(rough_log(kappa) - v);
    const double t = omega < 0.5 * kappa ? omega : 0.5 * kappa;
    const double m = t < 1 ? v + t : rough_log(kappa / t - 1);
    return m > 0 ? m : 0;
  }
  static Shift shift(double m, double kappa) {
    const double e = simd::exp(-m), right = 1 / (1 + e), wrong = e * right;
    const double t = kappa * wrong, d1 = t * right;
    return {t, d1, d1 * (right - wrong), d1 * (1 - 6 * right * wrong)};
  }
};

struct Exponential {
  Derivatives at(double y, double s) const {
    const double e = simd::exp(-y * s);
    return {e, -y * e, e};
  }
  static bool reflected(double, double) { return false; }
  static double start(double v, double kappa) {
    const double log_kappa = rough_log(kappa), t = kappa > 0 ? rough_omega(log_kappa - v) : 0;
    return t < 1 ? v + t : log_kappa - rough_log(t);
  }
  static Shift shift(double m, double kappa) {
    // κe⁻ᵐ can be finite where e⁻ᵐ is not.
    constexpr double e700 = 1.0142320547350045e304;
    const double t = m < -700 ? kappa * e700 : kappa;
    const double full = kappa > 0 ? t * simd::exp(m < -700 ? -m - 700 : -m) : 0;
    return {full, full, full, full};
  }
};

template <class Formula>
class SmoothLoss : public FormulaLoss<Formula> {
 public:
  using FormulaLoss<Formula>::FormulaLoss;

  void proximal(Index count, const double* y, const double* u, const double* kappa, double* xi,
                double* slope) const override {
    for_each_batch(count, [&](Index i, Index size) {
      double* const slopes = slope ? slope + i : nullptr;
      bool settled = false;
      simd::run([&] { settled = iterate(size, y + i, u + i, kappa + i, xi + i, slopes); });
      if (!settled) Loss::proximal(size, y + i, u + i, kappa + i, xi + i, slopes);
    });
  }

 private:
  // Householder's fourth-order steps on F(m) = m − v − t(m). As F′ ≥ 1 and no higher derivative
  // exceeds F′, a Newton correction below 10⁻⁴ proves that the step ends within rounding of the
  // root. False if some entry does not get there, which leaves the batch to the bracketed solver.
  static bool iterate(Index size, const double* y, const double* u, const double* kappa, double* xi,
                      double* slope) {
    double v[kBatch], m[kBatch], sign[kBatch];
#pragma omp simd
    for (Index k = 0; k < size; ++k) {
      const double margin = y[k] * u[k];
      const bool reflected = Formula::reflected(margin, kappa[k]);
      v[k] = reflected ? -(margin + kappa[k]) : margin;
      sign[k] = (reflected ? -y[k] : y[k]) + nan_if_any(y[k], u[k], kappa[k]);
      m[k] = Formula::start(v[k], kappa[k]);
    }
    for (int round = 0;; ++round) {
      double unsettled = 0;
#pragma omp simd reduction(+ : unsettled)
      for (Index k = 0; k < size; ++k) {
        const Shift shift = Formula::shift(m[k], kappa[k]);
        const double inverse = 1 / (1 + shift.d1), newton = ((v[k] - m[k]) + shift.t) * inverse;
        const double a = newton * (shift.d2 * inverse), b = newton * newton * (shift.d3 * inverse);
        m[k] += newton * (1 - 0.5 * a) / (1 - a + b * (1.0 / 6));
        unsettled += ((std::fabs(newton) <= 1e-4) | (sign[k] != sign[k])) ? 0.0 : 1.0;
      }
      if (unsettled == 0) break;
      if (round == 5) return false;
    }
#pragma omp simd
    for (Index k = 0; k < size; ++k) xi[k] = sign[k] * m[k];
    if (!slope) return true;
#pragma omp simd
    for (Index k = 0; k < size; ++k)
      slope[k] = std::fabs(sign[k]) / (1 + Formula::shift(m[k], kappa[k]).d1);
    return true;
  }
};

}  // namespace

LossPtr logistic_loss() {
  return std::make_shared<SmoothLoss<Logistic>>(Logistic{},
                                                Loss::Traits{"logistic", Loss::Kind::margin});
}

LossPtr exponential_loss() {
  return std::make_shared<SmoothLoss<Exponential>>(Exponential{},
                                                   Loss::Traits{"exponential", Loss::Kind::margin});
}

}  // namespace rmtfast
