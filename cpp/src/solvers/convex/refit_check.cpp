// One step errs most on the folds whose held-out loss most exceeds their training loss. They are
// refitted in rounds, for as long as the folds that remain could change the verdict.
#include "solvers/convex/solver.hpp"

#include <cmath>

#include "base/checks.hpp"

namespace rmtfast::convex {
namespace {

constexpr Index kFoldsPerRound = 4, kMostChecks = 24;
// Shares of the held-out loss: an error that calls for refits of all folds, and one that is not
// worth a round.
constexpr double kTolerableError = 0.05, kNegligibleError = 0.01;
// A refit ends with a step of this many score units.
constexpr double kCheckTolerance = 1e-3;
// Some scores move this many times further than their root mean square.
constexpr double kShiftSpread = 3;

struct Suspect {
  Index column, fold;
  double optimism;  // The held-out loss less the training loss.
  double energy;    // Σ wℓ′·shift
};

// The `kMostChecks` of largest optimism, by descending optimism.
std::vector<Suspect> suspects_of(const fit::HeldOut& held_out,
                                 const std::vector<Objective>& objectives, const RobustFit& fit) {
  std::vector<Suspect> suspects;
  for (Index j = 0; j < fit.scores.cols(); ++j) {
    const Objective& objective = objectives[j];
    const Vector scores = fit.scores.col(j), moved = fit.loo_scores.col(j);
    const Vector optimism = (objective.row_losses(moved) - objective.row_losses(scores))
                                .cwiseProduct(held_out.loss_shares);
    const Vector energy = objective.at(scores).slope.cwiseProduct(moved - scores);
    for (Index k = 0; k < held_out.folds.count(); ++k) {
      Suspect suspect{j, k, optimism[k], energy[k]};
      if (!held_out.folds.are_single_rows()) {
        const fit::Fold fold = held_out.folds[k];
        if (is_refitted(held_out, fold)) continue;
        suspect = {j, k, optimism(fold.scored).sum(), energy(fold.scored).sum()};
      }
      if (suspect.optimism > 0) suspects.push_back(suspect);
    }
    const auto end = suspects.begin() + std::min<Index>(kMostChecks, suspects.size());
    std::partial_sort(suspects.begin(), end, suspects.end(),
                      [](const Suspect& a, const Suspect& b) { return a.optimism > b.optimism; });
    suspects.erase(end, suspects.end());
  }
  return suspects;
}

// A rough bound on the first round's error: its optimism, times the share by which the curvature
// changes at the other rows.
double first_round_risk(const std::vector<Objective>& objectives, const RobustFit& fit,
                        const std::vector<Suspect>& suspects) {
  double risk = 0;
  for (Index k = 0; k < std::min<Index>(kFoldsPerRound, suspects.size()); ++k) {
    if (suspects[k].optimism < kNegligibleError * fit.loo_loss / kFoldsPerRound) break;
    const Objective& objective = objectives[suspects[k].column];
    const Vector scores = fit.scores.col(suspects[k].column);
    const Vector curvature = objective.at(scores).curvature;
    const double shift = kShiftSpread * std::sqrt(std::fabs(suspects[k].energy) / curvature.sum());
    risk +=
        suspects[k].optimism * std::min(1.0, curvature_change(objective, scores, curvature, shift));
  }
  return risk;
}

}  // namespace

void Solver::check(RobustFit& fit) {
  const fit::HeldOut& held_out = problem_.held_out;
  const std::vector<Suspect> suspects = suspects_of(held_out, objectives_, fit);
  const double negligible = kNegligibleError * fit.loo_loss;
  if (!(first_round_risk(objectives_, fit, suspects) > negligible)) return;

  Index solved_column = -1, checked = 0;
  double error = 0, error_in_round = 0;
  for (const Suspect& suspect : suspects) {
    if (std::exchange(solved_column, suspect.column) != suspect.column)
      solve(suspect.column, fit.z);
    const fit::Fold fold = held_out.folds[suspect.fold];
    const Objective& objective = objectives_[suspect.column];
    if (!objective.has_minimum_without(fold.left_out)) continue;
    const Newton::Refit refit =
        newton(suspect.column)
            .refit_without(fold.left_out, problem_.max_iterations, kCheckTolerance);
    if (!refit.report.converged) continue;
    const Vector change = objective.row_losses(refit.solution.scores) -
                          objective.row_losses(fit.loo_scores.col(suspect.column));
    const double found = change(fold.scored).dot(held_out.loss_shares(fold.scored));
    error += found;
    error_in_round += std::fabs(found);
    if (++checked % kFoldsPerRound == 0 && std::exchange(error_in_round, 0) < negligible) break;
  }
  fit.doubtful = !(std::fabs(error) <= kTolerableError * fit.loo_loss);
}

}  // namespace rmtfast::convex
