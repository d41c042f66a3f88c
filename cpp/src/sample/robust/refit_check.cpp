// One step errs most on the folds whose held-out loss most exceeds their training loss. They are
// refitted in rounds, for as long as the folds that remain could change the verdict.
#include "sample/robust/refit_check.hpp"

#include <cmath>

#include "base/checks.hpp"

namespace rmtfast::robust {
namespace {

constexpr Index kFoldsPerRound = 4, kMostChecks = 24;
// Shares of the held-out loss: an error that is worth a warning, and one that is not worth a round.
constexpr double kTolerableError = 0.1, kNegligibleError = 0.01;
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
std::vector<Suspect> suspects_of(const Problem& problem, const RobustFit& fit) {
  const HeldOut& held_out = problem.held_out();
  std::vector<Suspect> suspects;
  for (Index j = 0; j < problem.outputs(); ++j) {
    const Objective& objective = problem.objective(j);
    const Vector scores = fit.scores.col(j), moved = fit.alo_scores.col(j);
    const Vector optimism =
        (objective.losses(moved) - objective.losses(scores)).cwiseProduct(held_out.votes());
    const Vector energy = objective.at(scores).slope.cwiseProduct(moved - scores);
    for (Index k = 0; k < held_out.count(); ++k) {
      Suspect suspect{j, k, optimism[k], energy[k]};
      if (!held_out.folds().empty()) {
        const sample::Fold& fold = held_out.folds()[k];
        if (held_out.is_large(fold)) continue;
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
double first_round_risk(const Problem& problem, const RobustFit& fit,
                        const std::vector<Suspect>& suspects) {
  double risk = 0;
  for (Index k = 0; k < std::min<Index>(kFoldsPerRound, suspects.size()); ++k) {
    if (suspects[k].optimism < kNegligibleError * fit.alo_loss / kFoldsPerRound) break;
    const Objective& objective = problem.objective(suspects[k].column);
    const Vector scores = fit.scores.col(suspects[k].column);
    const Vector curvature = objective.at(scores).curvature;
    const double shift = kShiftSpread * std::sqrt(std::fabs(suspects[k].energy) / curvature.sum());
    risk +=
        suspects[k].optimism * std::min(1.0, curvature_change(objective, scores, curvature, shift));
  }
  return risk;
}

}  // namespace

std::vector<std::string> check_by_refits(Problem& problem, const RobustFit& fit) {
  if (fit.doubtful || !problem.held_out().can_choose()) return {};
  const std::vector<Suspect> suspects = suspects_of(problem, fit);
  const double negligible = kNegligibleError * fit.alo_loss;
  if (!(first_round_risk(problem, fit, suspects) > negligible)) return {};

  Index solved_column = -1, checked = 0;
  double error = 0, error_in_round = 0;
  for (const Suspect& suspect : suspects) {
    if (std::exchange(solved_column, suspect.column) != suspect.column)
      problem.solve(suspect.column, fit.z);
    const sample::Fold fold = problem.held_out().fold(suspect.fold);
    const Objective& objective = problem.objective(suspect.column);
    if (!objective.has_minimum_without(fold.left_out)) continue;
    const Newton::Refit refit =
        problem.solver(suspect.column)
            .refit_without(fold.left_out, problem.max_iterations(), kCheckTolerance);
    if (!refit.report.converged) continue;
    const Vector change = objective.losses(refit.solution.scores) -
                          objective.losses(fit.alo_scores.col(suspect.column));
    const double found = change(fold.scored).dot(problem.held_out().votes()(fold.scored));
    error += found;
    error_in_round += std::fabs(found);
    if (++checked % kFoldsPerRound == 0 && std::exchange(error_in_round, 0) < negligible) break;
  }
  if (std::fabs(error) <= kTolerableError * fit.alo_loss) return {};
  return {join("approximate leave-one-out is doubtful at z = ", fit.z, ": real refits without the ",
               checked, " most influential ", problem.held_out().folds().empty() ? "rows" : "folds",
               " put the loss at ", fit.alo_loss + error, " rather than ", fit.alo_loss,
               "; use a larger z, or choose z by real folds, as ten groups give")};
}

}  // namespace rmtfast::robust
