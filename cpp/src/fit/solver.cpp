#include "fit/solver.hpp"

#include "base/report.hpp"
#include "loss/consistency.hpp"

namespace rmtfast::fit {

bool is_sound(const RobustFit& fit) {
  return fit.report.converged && fit.rounding_error <= kTolerableRounding;
}

void warn_of_rounding(Report& report, double z, double error) {
  if (error <= kTolerableRounding || !report.warnings.empty()) return;
  report.warnings.push_back(rounding_warning(z, error, "the fit", kDependentData));
}

// Logistic fits of each class against the rest share their passes once fitting each by itself is
// costly. With p > n, their blocks would be k times the size of the one that they otherwise share.
SolverKind choose_solver(const Problem& problem) {
  constexpr double kCostlyOperations = 5e9;
  const Loss& loss = *problem.loss;
  if (loss.is_softmax()) return SolverKind::together;
  const bool logistic = dynamic_cast<const BuiltInLoss*>(&loss) && loss.traits().name == "logistic";
  const double n = problem.rows(), p = problem.set.X.cols(), k = problem.held_out.classes.count;
  const bool costly = problem.has_many_scores() || k * n * p * p >= kCostlyOperations;
  const bool together = logistic && k >= 5 && p < n && costly && problem.held_out.class_sizes.all();
  return together ? SolverKind::together : SolverKind::by_column;
}

}  // namespace rmtfast::fit
