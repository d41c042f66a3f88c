// The scale of the residuals, measured so that neither outliers nor overfitting mislead it.

#include <cmath>

#include "base/report.hpp"
#include "loss/consistency.hpp"
#include "solvers/convex/scales.hpp"
#include "solvers/convex/solver.hpp"
#include "solvers/iterative/convex_solver.hpp"

namespace rmtfast {
namespace {

// The median of |N(0, 1)|.
constexpr double kGaussianDeviation = 0.6744897501960817;

// Where the weights split evenly between two values, their midpoint. Zero if there is no weight.
double weighted_median(const Vector& values, const Vector& weights) {
  std::vector<std::pair<double, double>> sorted;
  for (Index i = 0; i < values.size(); ++i)
    if (weights[i] > 0)
      sorted.emplace_back(std::isnan(values[i]) ? HUGE_VAL : values[i], weights[i]);
  std::sort(sorted.begin(), sorted.end());
  const double half = weights.sum() / 2;
  double below = 0;
  for (auto entry = sorted.begin(); entry != sorted.end(); ++entry) {
    below += entry->second;
    if (below > half * (1 + 1e-10) || entry + 1 == sorted.end()) return entry->first;
    if (below > half * (1 - 1e-10)) return entry->first / 2 + (entry + 1)->first / 2;
  }
  return 0;
}

struct Scale {
  double value;
  bool mostly_ties;
};

Scale scale_of(const Vector& values, const Vector& weights) {
  const Vector deviations = (values.array() - weighted_median(values, weights)).abs();
  const double median = weighted_median(deviations, weights);
  if (median > 0) return {median / kGaussianDeviation, false};
  const double rest = weighted_median(deviations, (deviations.array() > 0).select(weights, 0));
  return {rest > 0 ? rest / kGaussianDeviation : 1, true};
}

// Huber's loss, whose threshold may change between the fits of one solver.
struct MovingHuber : BuiltInLoss {
  explicit MovingHuber(LossPtr first) : BuiltInLoss(first->traits()), now(std::move(first)) {}
  void evaluate(Index count, const double* y, const double* score, double* value, double* first,
                double* second) const override {
    now->evaluate(count, y, score, value, first, second);
  }
  LossPtr now;
};

// `held_out` fits at a z and a threshold, and gives the held-out scores.
double search_threshold(const fit::Problem& problem, const search::Range& range, Report* report,
                        const std::function<RobustFit(double, double)>& held_out) {
  const Vector targets = problem.targets(0), &weights = problem.held_out.shares;
  Report outcome;
  bool measured = false;
  const auto residuals = [&](double z,
                             double threshold) -> std::optional<std::pair<Vector, Vector>> {
    const RobustFit fit = held_out(z, threshold);
    // Rounding ends every descent that goes far enough. It matters if it ends the first step.
    merge(outcome, fit.report);
    if (!measured) fit::warn_of_rounding(outcome, z, fit.rounding_error);
    if (!fit::is_sound(fit)) return {};
    measured = true;
    return std::pair(Vector(fit.loo_scores.col(0) - targets), weights);
  };
  Progress progress("Sizing the outliers", 1);
  const Vector grid = search::log_grid(range.low, range.high, range.per_decade);
  const double scale = least_huber_scale(targets, weights, grid, residuals);
  progress.advance();
  if (!outcome.converged)
    outcome.warnings.emplace_back(Warning::Code::not_converged, outcome.message);
  for (Warning& warning : outcome.warnings)
    warning.text.insert(0, "Huber's threshold may be too large, as its search ended early: ");
  if (report) *report = std::move(outcome);
  return kHuberThreshold * scale;
}

}  // namespace

double robust_scale(VectorRef values, const Vector& weights) {
  require(values.size() > 0, "values must not be empty");
  require_finite("values", values);
  require_weights(weights, values.size());
  if (weights.size() == 0) return scale_of(values, Vector::Ones(values.size())).value;
  return scale_of(values, weights / weights.maxCoeff()).value;
}

// Descends by decades of z. At each, the threshold and the scale of the ALO residuals are brought
// to agree, starting from the scale of y itself.
double least_huber_scale(const Vector& y, const Vector& weights, const Vector& grid,
                         const HuberResiduals& held_out) {
  constexpr double kSame = 0.05;  // Scales this near to each other agree.
  constexpr int kMostRounds = 8;
  const Scale initial = scale_of(y, weights);
  // The scale collapses on exact data, and on targets that mostly have one value.
  const double floor = initial.value * (initial.mostly_ties ? 0.1 : 1e-6);
  double scale = initial.value, least = HUGE_VAL;
  for (double z = grid.maxCoeff() / 10; z > 1e-9 * grid.minCoeff(); z /= 10) {
    for (int round = 0; round < kMostRounds; ++round) {
      const auto residuals = held_out(z, kHuberThreshold * scale);
      if (!residuals) return std::min(least, scale);
      const double measured = std::max(floor, scale_of(residuals->first, residuals->second).value);
      // A threshold above that of the best z so far would only chase an overfitted scale.
      const double previous = std::exchange(scale, std::min({measured, least, 2 * initial.value}));
      if (std::fabs(previous - scale) <= kSame * scale) break;
    }
    const bool falling = scale < (1 - kSame) * least;
    least = std::min(least, scale);
    if (least == floor || (!falling && z < 30 * grid.minCoeff())) break;
  }
  return least;
}

double huber_threshold(const Data& X, VectorRef y, const RobustOptions& options, Report* report) {
  LossPtr loss = squared_loss();
  fit::Problem problem(X, y, loss, options);
  if (fit::choose_solver(problem) == fit::SolverKind::iterative) {
    const double scale = scale_of(problem.targets(0), problem.held_out.shares).value;
    const auto huber = std::make_shared<MovingHuber>(huber_loss(kHuberThreshold * scale));
    problem.loss = huber;
    const auto solver = iterative::convex_solver(problem);
    Report outcome;
    const double found =
        search_threshold(problem, solver->range(), &outcome, [&](double z, double threshold) {
          huber->now = huber_loss(threshold);
          return solver->survey(Vector::Constant(1, z), false, nullptr)[0];
        });
    if (outcome.converged || !fit::fallback_solver(problem)) {
      if (report) *report = std::move(outcome);
      return found;
    }
    problem.loss = loss;
  }
  convex::require_room(problem.set);
  convex::require_room_to_scout(problem.set);
  convex::Solver solver(problem);
  return search_threshold(problem, solver.range(), report, [&](double z, double threshold) {
    const LossPtr previous = std::exchange(loss, huber_loss(threshold));
    solver.set_loss(*loss);
    return solver.leave_one_out(z);
  });
}

}  // namespace rmtfast
