// Equation (13), and whether it can be trusted.
#include "solvers/convex/alo.hpp"

#include <cmath>

#include "base/random.hpp"
#include "base/report.hpp"
#include "solvers/convex/block_step.hpp"

namespace rmtfast::convex {
namespace {

// The step assumes that the other samples keep their curvature. This much change is too much.
constexpr double kTolerableChange = 0.5;
// A leverage this near 1 is too near.
constexpr double kTolerableSlack = 0.1;
// The share of the weight, or of the loss, that doubtful samples may have.
constexpr double kTolerableWeight = 0.05, kTolerableLoss = 0.5;

// The least shift of the scores, up to `most`, that changes the curvature by more than is
// tolerable, to within a fifth. Infinite if none does, as for the squared loss.
double curvature_radius(const Objective& objective, const Vector& scores, double most) {
  const Vector curvature = objective.at(scores).curvature;
  const auto changes = [&](double shift) {
    return !(curvature_change(objective, scores, curvature, shift) <= kTolerableChange);
  };
  if (!changes(most)) return HUGE_VAL;
  double low = 1e-9 * most, high = most;
  while (high > 1.2 * low && low > 0 && std::isfinite(high)) {
    const double middle = std::sqrt(low) * std::sqrt(high);
    (changes(middle) ? high : low) = middle;
  }
  return low;
}

// For the hat matrix P, hᵢ(1 − hᵢ) bounds Σⱼ Pᵢⱼ² over j ≠ i. The mean of their ratio is near 1
// where the samples hold each other in place, and near 0 where the penalty does, as when p ≫ n. It
// is estimated from P times random signs.
double coupling(Side& side, const Vector& curvature, const Vector& h, const Vector& slack) {
  const Index n = h.size(), probes = 1 + 256 / n;
  const Vector root = curvature.cwiseSqrt();
  Random random(0);
  double sum = 0;
  for (Index k = 0; k < probes; ++k) {
    Vector signs(n);
    for (double& sign : signs) sign = random.uniform() < 0.5 ? 1 : -1;
    Move response{side.gradient(root.cwiseProduct(signs))};
    side.solve(response.coef);
    side.score(response);
    const Vector others = root.cwiseProduct(response.scores) - h.cwiseProduct(signs);
    sum += others.cwiseAbs2().cwiseQuotient(slack).sum();
  }
  return sum < probes * h.sum() ? sum / (probes * h.sum()) : 1;
}

// Without sample i the other scores move by δ, with Σ Dⱼδⱼ² ≈ coupling·energyᵢ, which grows
// as 1/(1 − hᵢ). It must stay within the distance over which the curvature changes. Near hᵢ = 1,
// samples with little curvature, which that sum misses, can move much further.
VectorOf<bool> moves_too_far(Side& side, const Newton& newton, const Steps& steps, const Vector& h,
                             const Vector& slack) {
  const Objective& objective = newton.objective();
  const Vector &scores = newton.solution().scores, &curvature = newton.local().curvature;
  const double total = curvature.sum();
  const Vector others_shift =
      total > 0 ? Vector((steps.energy / total).cwiseSqrt()) : Vector(steps.shift.cwiseAbs());
  const double limit = curvature_radius(objective, scores, others_shift.maxCoeff());
  const double least_slack = objective.is_uniform(curvature) ? 0 : kTolerableSlack;
  const auto too_far = [&](double share) -> VectorOf<bool> {
    // Samples of low leverage follow the fit, however the others are held.
    const double following = std::max(share, slack.mean());
    return std::sqrt(following) * others_shift.array() > limit ||
           slack.array() < share * least_slack;
  };
  const VectorOf<bool> at_worst = too_far(1);
  return at_worst.any() ? too_far(coupling(side, curvature, h, slack)) : at_worst;
}

}  // namespace

double curvature_change(const Objective& objective, const Vector& scores, const Vector& curvature,
                        double shift) {
  double change = 0;
  for (const double offset : {-shift, shift})
    change += (objective.at(scores.array() + offset).curvature - curvature).cwiseAbs().sum() / 2;
  return change == 0 ? 0 : change / curvature.sum();
}

bool is_refitted(const fit::HeldOut& held_out, const fit::Fold& fold) {
  constexpr Index kMostRefits = 12;
  return !held_out.folds.are_single_rows() && kMostRefits * fold.scored.size() >= held_out.count();
}

Alo leave_out(Side& side, const Newton& newton, const fit::HeldOut& held_out,
              Index max_iterations) {
  const Objective& objective = newton.objective();
  const Vector &scores = newton.solution().scores, &curvature = newton.local().curvature;
  const Leverage leverage = side.leverage();
  Vector slope = newton.local().slope;
  side.sharpen(slope, newton.solution(), leverage);

  Vector slack = leverage.slack.cwiseMax(leverage.slack_error).cwiseMax(1e-300);
  Steps steps;
  steps.unresolved = leverage.slack_error.array() > 1e-6 * slack.array();
  // Without the only sample that has curvature the intercept is free, and the step infinite.
  if (objective.intercept && (curvature.array() > 0).count() == 1) slack.setOnes();

  Alo alo;
  alo.influence = slope.cwiseQuotient(slack);
  alo.kappa = objective.weights.cwiseProduct(leverage.form).cwiseQuotient(slack);
  alo.leverage = curvature.cwiseProduct(leverage.form).cwiseMin(1);
  steps.shift = alo.influence.cwiseProduct(leverage.form);
  steps.energy = slope.cwiseProduct(steps.shift).cwiseAbs();

  // Folds are made a batch at a time, as those of a wide gap would take much memory.
  constexpr Index kRowsPerBatch = 1 << 20;
  const fit::Folds& folds = held_out.folds;
  std::vector<fit::Fold> stepped, refitted;
  for (Index k = 0, held = 0; !folds.are_single_rows() && k < folds.count(); ++k) {
    fit::Fold fold = folds[k];
    held += fold.left_out.size();
    const bool refit = is_refitted(held_out, fold) && objective.has_minimum_without(fold.left_out);
    (refit ? refitted : stepped).push_back(std::move(fold));
    if (held < kRowsPerBatch && k + 1 < folds.count()) continue;
    take_block_steps(side, std::exchange(stepped, {}), slope, curvature, leverage, steps);
    held = 0;
  }
  alo.scores = scores + steps.shift;
  alo.doubtful_samples =
      steps.unresolved.array() || moves_too_far(side, newton, steps, alo.leverage, slack).array();
  for (const fit::Fold& fold : refitted) {
    const Newton::Refit refit = newton.refit_without(fold.left_out, max_iterations);
    merge(alo.refits, refit.report);
    for (const Index row : fold.scored) {
      alo.scores[row] = refit.solution.scores[row];
      alo.doubtful_samples[row] = steps.unresolved[row] = !refit.report.converged;
    }
  }

  // Lone rows are doubtful, but cast no doubt on the loss.
  const auto shares = held_out.loss_shares.array();
  const Vector losses = (shares > 0).select(shares * objective.row_losses(alo.scores).array(), 0);
  alo.doubtful_samples = alo.doubtful_samples.array() || shares == 0;
  const auto share = [&](const Vector& of) {
    return alo.doubtful_samples.select(of.cwiseAbs(), 0).sum() / of.cwiseAbs().sum();
  };
  alo.doubtful = (steps.unresolved.array() && shares > 0).any() || !std::isfinite(losses.sum()) ||
                 share(held_out.loss_shares) > kTolerableWeight || share(losses) > kTolerableLoss;
  return alo;
}

}  // namespace rmtfast::convex
