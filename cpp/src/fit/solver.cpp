#include "fit/solver.hpp"

#include "base/host.hpp"
#include "base/report.hpp"
#include "data/block_operator.hpp"
#include "loss/consistency.hpp"

namespace rmtfast::fit {
namespace {

// Logistic fits of each class against the rest share their passes once fitting each by itself is
// costly. With p > n, their blocks would be k times the size of the one that they otherwise share.
SolverKind direct_solver(const Problem& problem) {
  constexpr double kCostlyOperations = 5e9;
  const Loss& loss = *problem.loss;
  if (loss.is_softmax()) return SolverKind::together;
  const bool logistic = dynamic_cast<const BuiltInLoss*>(&loss) && loss.traits().name == "logistic";
  const double n = problem.rows(), p = problem.set.X.cols(), k = problem.held_out.classes.count;
  const bool costly = problem.has_many_scores() || k * n * p * p >= kCostlyOperations;
  const bool together = logistic && k >= 5 && p < n && costly && problem.held_out.class_sizes.all();
  return together ? SolverKind::together : SolverKind::by_column;
}

// Costs are of a whole path, in operations at the pace of BLAS, which does 10¹¹ in a few seconds.
constexpr double kSeconds = 1e11, kAnHour = 2e14;

// Infinite if it needs half of the memory.
double direct_cost(const Problem& problem, SolverKind kind) {
  constexpr double kGridPoints = 15;
  const double n = problem.rows(), m = problem.set.order(), d = problem.outputs;
  const bool together = kind == SolverKind::together;
  if ((together ? 24 + 2 * d : 24) * m * m > memory_limit() / 2) return HUGE_VAL;
  // Together, each class factorises its heavy rows, or the features if those are fewer.
  const double heavy = std::min(n, (2 * n + 8 * m) / d), order = std::min(heavy, m);
  const double blocks = d * order * order * (2 * std::max(heavy, m) + order * 2 / 3);
  return kGridPoints * (together ? blocks : m * m * d * (2 * n - m));
}

// The direct solver leaves out single rows, so it runs unless it is both slow and far slower.
// On dense, correlated columns it does better than these costs say, and the iterative one worse.
bool is_affordable(const Problem& problem, SolverKind kind) {
  const sample::TrainingSet& set = problem.set;
  const double n = set.rows(), p = set.X.cols(), d = problem.outputs;
  const double direct = direct_cost(problem, kind);
  if (direct <= kSeconds) return true;
  const double products = (set.X.is_sparse() ? 30 : 8) * product_entries(set.X);
  const double iterative = 600 * std::max(d, 2.0) * (products + 300 * p + 100 * n);
  return direct <= (direct <= kAnHour && !set.X.is_sparse() ? 20 : 3) * iterative;
}

}  // namespace

bool is_sound(const RobustFit& fit) {
  return fit.report.converged && fit.rounding_error <= kTolerableRounding;
}

void warn_of_rounding(Report& report, double z, double error) {
  if (error <= kTolerableRounding || !report.warnings.empty()) return;
  report.warnings.push_back(rounding_warning(z, error, "the fit", kDependentData));
}

SolverKind choose_solver(const Problem& problem) {
  if (problem.method == SolverMethod::iterative) return SolverKind::iterative;
  const SolverKind direct = direct_solver(problem);
  const bool chosen = problem.method == SolverMethod::direct || is_endless(problem.set.X) ||
                      is_affordable(problem, direct);
  return chosen ? direct : SolverKind::iterative;
}

std::optional<SolverKind> fallback_solver(const Problem& problem) {
  const SolverKind direct = direct_solver(problem);
  if (problem.method != SolverMethod::automatic || direct_cost(problem, direct) > kAnHour)
    return {};
  return direct;
}

}  // namespace rmtfast::fit
