// The Poisson deviance of the mean eˢ. Its ξ equation is left to the general solver.
#include "loss/formula_loss.hpp"

namespace rmtfast {
namespace {

struct Poisson {
  Derivatives at(double y, double s) const {
    using Limits = std::numeric_limits<double>;
    const double mean = simd::exp(s);
    // y·ln(y/μ), which tends to 0 with y.
    const double surprise = y >= Limits::min() ? y * (simd::log(y) - s) : 0;
    return {y < 0 ? Limits::quiet_NaN() : 2 * (surprise + (mean - y)), 2 * (mean - y), 2 * mean};
  }
};

}  // namespace

LossPtr poisson_loss() {
  return std::make_shared<FormulaLoss<Poisson>>(Poisson{},
                                                Loss::Traits{"poisson", Loss::Kind::counts});
}

}  // namespace rmtfast
