// The losses made of linear and quadratic pieces, for which equation (12) has a closed form.
#include "base/checks.hpp"
#include "loss/formula_loss.hpp"

namespace rmtfast {
namespace {

struct Mapped {
  double xi, slope;
};

// The proximal map of (s − centre)²/2 with weight `numerator`/`denominator`, in a form that cannot
// overflow.
RMTFAST_INLINE Mapped shrink(double u, double centre, double denominator, double numerator) {
  const double slope = denominator / (denominator + numerator);
  return {slope * u + numerator / (denominator + numerator) * centre, slope};
}

struct Squared {
  Derivatives at(double y, double s) const { return {(s - y) * (s - y), 2 * (s - y), 2}; }
  Mapped map(double y, double u, double kappa) const { return shrink(u, y, 0.5, kappa); }
};

struct Huber {
  double threshold;
  Derivatives at(double y, double s) const {
    const double r = s - y;
    const bool inside = std::fabs(r) <= threshold;
    const double clipped = inside ? r : std::copysign(threshold, r);
    return {clipped * (r - 0.5 * clipped), clipped, inside ? 1.0 : 0.0};
  }
  Mapped map(double y, double u, double kappa) const {
    const bool inside = std::fabs(u - y) <= threshold * (1 + kappa);
    const Mapped shrunk = shrink(u, y, 1, kappa);
    return {inside ? shrunk.xi : u - std::copysign(kappa * threshold, u - y),
            inside ? shrunk.slope : 1};
  }
};

struct Absolute {
  Derivatives at(double y, double s) const {
    return {std::fabs(s - y), s == y ? 0 : std::copysign(1.0, s - y), 0};
  }
  Mapped map(double y, double u, double kappa) const {
    const bool on_kink = std::fabs(u - y) < kappa;
    return {on_kink ? y : u - std::copysign(kappa, u - y), on_kink ? 0.0 : 1.0};
  }
};

struct Hinge {
  Derivatives at(double y, double s) const {
    const double gap = 1 - y * s;
    return {gap > 0 ? gap : 0, gap > 0 ? -y : 0, 0};
  }
  Mapped map(double y, double u, double kappa) const {
    const bool clear = y * u >= 1, falls_short = y * u + kappa <= 1;
    return {clear ? u : falls_short ? u + y * kappa : y, (clear | falls_short) ? 1.0 : 0.0};
  }
};

struct SquaredHinge {
  Derivatives at(double y, double s) const {
    const double gap = y * s < 1 ? 1 - y * s : 0;
    return {gap * gap, -2 * y * gap, gap > 0 ? 2.0 : 0.0};
  }
  Mapped map(double y, double u, double kappa) const {
    const Mapped shrunk = shrink(u, y, 0.5, kappa);
    return {y * u >= 1 ? u : shrunk.xi, y * u >= 1 ? 1 : shrunk.slope};
  }
};

template <class Formula>
class PiecewiseLoss : public FormulaLoss<Formula> {
 public:
  using FormulaLoss<Formula>::FormulaLoss;

  void proximal(Index count, const double* y, const double* u, const double* kappa, double* xi,
                double* slope) const override {
    for_each_batch(count, [&, formula = this->formula_](Index first, Index size) {
      double slopes[kBatch];
      simd::run([=, &slopes] {
#pragma omp simd
        for (Index k = 0; k < size; ++k) {
          const Index i = first + k;
          const Mapped mapped = formula.map(y[i], u[i], kappa[i]);
          const double poison = nan_if_any(y[i], u[i], kappa[i]);
          xi[i] = mapped.xi + poison;
          slopes[k] = mapped.slope + poison;
        }
      });
      if (slope) std::copy_n(slopes, size, slope + first);
    });
  }
};

template <class Formula>
LossPtr make(Formula formula, Loss::Traits traits) {
  return std::make_shared<PiecewiseLoss<Formula>>(formula, std::move(traits));
}

}  // namespace

LossPtr squared_loss() { return make(Squared{}, {"squared", Loss::Kind::regression}); }

LossPtr huber_loss(double threshold) {
  require_positive("threshold", threshold);
  return make(Huber{threshold}, {"huber", Loss::Kind::regression, true, {-threshold, threshold}});
}

LossPtr absolute_loss() {
  return make(Absolute{}, {"absolute", Loss::Kind::regression, false, {0}, "huber"});
}

LossPtr hinge_loss() {
  return make(Hinge{}, {"hinge", Loss::Kind::margin, false, {1}, "squared_hinge"});
}

LossPtr squared_hinge_loss() {
  return make(SquaredHinge{}, {"squared_hinge", Loss::Kind::margin, true, {1}});
}

}  // namespace rmtfast
