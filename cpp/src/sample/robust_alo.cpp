#include "sample/robust_alo.hpp"

#include <cmath>

namespace rmtfast::robust {
namespace {

// The step assumes that the other samples keep their curvature. This much change is too much.
constexpr double kTolerableChange = 0.5;
// The share of the weight, or of the loss, that doubtful samples may have.
constexpr double kTolerableWeight = 0.05, kTolerableLoss = 0.5;

// The least shift of the scores, up to `most`, that changes the curvature by more than is
// tolerable, to within a fifth. Infinite if none does, as for the squared loss.
double bending_distance(const Objective& objective, const Vector& scores, double most) {
  const Vector curvature = objective.at(scores).curvature;
  const auto bends = [&](double shift) {
    double change = 0;
    for (const double offset : {-shift, shift})
      change += (objective.at(scores.array() + offset).curvature - curvature).cwiseAbs().sum() / 2;
    return !(change <= kTolerableChange * curvature.sum());
  };
  if (!bends(most)) return HUGE_VAL;
  double low = 1e-9 * most, high = most;
  while (high > 1.2 * low && low > 0 && std::isfinite(high)) {
    const double middle = std::sqrt(low) * std::sqrt(high);
    (bends(middle) ? high : low) = middle;
  }
  return low;
}

}  // namespace

Alo leave_one_out(Side& side, const Newton& newton) {
  const Objective& objective = newton.objective();
  const Vector &scores = newton.solution().scores, &curvature = newton.local().curvature;
  const Leverage leverage = side.leverage();
  Vector pull = newton.local().pull;
  side.sharpen(pull, newton.solution(), leverage);

  Vector slack = leverage.slack.cwiseMax(leverage.slack_error).cwiseMax(1e-300);
  const VectorOf<bool> unresolved = leverage.slack_error.array() > 1e-6 * slack.array();
  // Without the only sample that has curvature the intercept is free, and the step infinite.
  if (objective.intercept && (curvature.array() > 0).count() == 1) slack.setOnes();

  Alo alo;
  alo.push = pull.cwiseQuotient(slack);
  const Vector shift = alo.push.cwiseProduct(leverage.form);
  alo.scores = scores + shift;
  alo.kappa = objective.weights.cwiseProduct(leverage.form).cwiseQuotient(slack);
  alo.leverage = curvature.cwiseProduct(leverage.form).cwiseMin(1);
  const Vector losses = objective.losses(alo.scores);
  alo.loss = losses.sum();

  // Without sample i the other scores move by δ, with Σ Dⱼδⱼ² ≤ pullᵢ·shiftᵢ. This root mean square
  // grows as 1/√(1 − hᵢ). With no curvature anywhere, the sample's own shift stands in for it.
  const double total = curvature.sum();
  Vector stir = shift.cwiseAbs();
  if (total > 0) stir = (pull.cwiseAbs().cwiseProduct(stir) / total).cwiseSqrt();
  const double limit = bending_distance(objective, scores, stir.maxCoeff());
  alo.doubtful_samples = unresolved.array() || stir.array() > limit;
  const auto share = [&](const Vector& of) {
    return alo.doubtful_samples.select(of.cwiseAbs(), 0).sum() / of.cwiseAbs().sum();
  };
  alo.doubtful = unresolved.any() || !std::isfinite(alo.loss) ||
                 share(objective.weights) > kTolerableWeight || share(losses) > kTolerableLoss;
  return alo;
}

}  // namespace rmtfast::robust
