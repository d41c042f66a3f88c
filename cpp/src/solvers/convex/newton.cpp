// Leave-one-out needs the Hessian factorised at each solution. That factor gives the last, exact
// step and the path's tangent, and then preconditions conjugate gradients at the next z, so that
// most z cost a single factorisation.
#include "solvers/convex/newton.hpp"

#include <cmath>

#include "base/checks.hpp"

namespace rmtfast::convex {
namespace {

// An exact step below kTolerance score units, along which no curvature changes by more than
// kSameCurvature, ends the search. The error that it leaves is about their product.
constexpr double kTolerance = 1e-6, kSameCurvature = 3e-7;
// Inexact steps aim this low, so that the first exact one is the last.
constexpr double kAim = 5e-8;
// Steps that rounding keeps from shrinking are given up, and accepted if they are below kNoise.
constexpr int kMostIdleSteps = 10;
constexpr double kNoise = 1e-4;
// A factor no longer preconditions across this distance in ln z, and is not worth keeping if it
// costs fewer conjugate-gradient steps than this.
constexpr double kFarthestFactor = 5;
constexpr Index kCheapestFactor = 6;
// So many steps cut short by the line search call for primal-dual ones.
constexpr int kMostShortSteps = 5;

using fit::penalty_curvature;

double largest(const Vector& values) { return values.cwiseAbs().maxCoeff<Eigen::PropagateNaN>(); }

}  // namespace

Newton::Newton(Side& side, Objective objective, bool mixed_precision)
    : side_(side), objective_(std::move(objective)), mixed_precision_(mixed_precision) {
  const double score = objective_.null_score();
  Move null{Vector::Zero(side.size()), Vector::Constant(objective_.y.size(), score)};
  null.coef[side.size() - 1] = score;
  move_to(std::move(null));
  require(std::isfinite(objective_.losses(point_.scores).sum() + largest(local_.slope) +
                        largest(local_.curvature)),
          "the ", objective_.loss->traits().name,
          " loss and its derivatives must be finite at y and a score of ", score, ", but are not");
}

Newton::Newton(const Newton& full, const IndexVector& left_out)
    : side_(full.side_),
      objective_(full.objective_),
      mixed_precision_(full.mixed_precision_),
      z_(full.z_) {
  for (const Index row : left_out) objective_.weights[row] = 0;
  move_to(full.point_);
}

void Newton::set_loss(const Loss& loss) {
  objective_.loss = &loss;
  nodes_.clear();
  local_ = local_at(point_.scores);
}

// With no curvature at all, nothing fixes the intercept. The best-fitted sample then anchors it.
Objective::Local Newton::local_at(const Vector& scores) const {
  Objective::Local local = objective_.at(scores);
  if (objective_.intercept && local.curvature.sum() < 1e-300) {
    Index anchor;
    const auto weights = objective_.weights.array();
    const Vector losses = objective_.losses(scores).array() / weights;
    (weights > 0).select(losses.array(), HUGE_VAL).minCoeff(&anchor);
    local.curvature[anchor] = objective_.weights[anchor];
  }
  return local;
}

void Newton::move_to(Move point) {
  point_ = std::move(point);
  local_ = local_at(point_.scores);
}

double Newton::search_along(const Move& direction) {
  const double length = objective_.line_search(
      point_.scores, direction.scores,
      penalty_curvature(z_) * side_.pair(side_.penalised(point_.coef), direction),
      penalty_curvature(z_) * side_.pair(side_.penalised(direction.coef), direction));
  if (length > 0) point_.add(length, direction);
  // Scores that are summed step by step keep the rounding of the largest coefficients on the way.
  const double size = largest(side_.penalised(point_.coef));
  if (size < peak_ / 4) {
    side_.score(point_);
    peak_ = 0;
  }
  peak_ = std::max(peak_, size);
  local_ = local_at(point_.scores);
  return length;
}

// From the nearest solution towards the Hermite cubic in ln z through the two nearest, or along
// the tangent if that cubic would reach too far.
void Newton::predict() {
  const double x = std::log(z_);
  const auto nearer = [x](const Node& a, const Node& b) {
    return std::fabs(a.log_z - x) < std::fabs(b.log_z - x);
  };
  std::sort(nodes_.begin(), nodes_.end(), nearer);
  const Node &a = nodes_[0], &b = nodes_[nodes_.size() > 1];
  const double dx = x - a.log_z, span = b.log_z - a.log_z, t = dx / span;
  Move direction{dx * a.tangent};
  if (std::fabs(t) < 1.5 && std::fabs(dx) < 1.25) {
    const Vector miss = b.point.coef - a.point.coef - span * a.tangent;
    direction.coef += t * t * ((3 - 2 * t) * miss + (t - 1) * span * (b.tangent - a.tangent));
  }
  side_.score(direction);
  point_ = a.point;
  search_along(direction);
}

// Towards the minimum of the loss's quadratic model at `scores`.
void Newton::start_from(const Vector& scores) {
  const Objective::Local there = local_at(scores);
  factorise(there.curvature);
  const Vector slope = there.slope + there.curvature.cwiseProduct(point_.scores - scores);
  Move direction{-side_.gradient(slope) - penalty_curvature(z_) * side_.penalised(point_.coef)};
  side_.solve(direction.coef);
  side_.score(direction);
  search_along(direction);
}

void Newton::factorise(const Vector& curvature) {
  const bool maybe_quadratic = !objective_.loss->is_margin() && objective_.is_uniform(curvature);
  side_.factorise(curvature, z_, mixed_precision_ && !maybe_quadratic);
  side_.user = this;
  factored_curvature_ = curvature;
  factored_z_ = z_;
}

// The largest relative change, where a curvature far below the mean counts as that much less.
double Newton::curvature_change(const Vector& from, const Vector& to) const {
  const Vector floor = (1e-3 * from.sum() * objective_.weights).cwiseMax(1e-300);
  return largest((to - from).cwiseQuotient(from.cwiseMax(to) + floor));
}

// What a step is measured against: the spread of the scores or, if less, the distance over which
// the curvature changes. It stays far enough above the rounding of scores and residuals.
double Newton::score_unit() const {
  const Vector& scores = point_.scores;
  double unit = objective_.intercept ? scores.maxCoeff() - scores.minCoeff() : largest(scores);
  if (objective_.loss->is_margin()) unit = std::min(unit, 1.0);
  for (const double kink : objective_.loss->traits().kinks)
    if (kink != 0) unit = std::min(unit, std::fabs(kink));
  const double mean_curvature = local_.curvature.sum();
  const double residual = mean_curvature > 0 ? local_.slope.cwiseAbs().sum() / mean_curvature : 0;
  return std::max(unit + 1e-7 * (largest(scores) + residual), 1e-300);
}

Vector Newton::descent() {
  return -side_.gradient(local_.slope) - penalty_curvature(z_) * side_.penalised(point_.coef);
}

Newton::Step Newton::direct_step() {
  Step step{{descent()}};
  side_.solve(step.move.coef);
  side_.score(step.move);
  return step;
}

// Preconditioned conjugate gradients, stopped once they are more exact than the quadratic model.
Newton::Step Newton::iterative_step(double unit) {
  Vector residual = descent(), hessian_direction = Vector::Zero(side_.size());
  Step step{{hessian_direction, Vector::Zero(point_.scores.size())}};
  Move direction = step.move;
  double last_fit = 1;
  for (Index k = 0; k < side_.steps_per_factorisation(); ++k) {
    Move trial{residual};
    side_.solve(trial.coef);
    Vector hessian_trial = side_.curve(trial, local_.curvature);
    hessian_trial += penalty_curvature(z_) * side_.penalised(trial.coef);
    const double fit = side_.pair(residual, trial), memory = k > 0 ? fit / last_fit : 0;
    trial.add(memory, direction);
    direction = std::move(trial);
    hessian_direction = hessian_trial + memory * hessian_direction;
    const double length = fit / side_.pair(hessian_direction, direction);
    if (!(length > 0 && std::isfinite(length))) break;
    step.move.add(length, direction);
    residual -= length * hessian_direction;
    last_fit = fit;
    const double gain = length * largest(direction.scores) / unit;
    const double size = largest(step.move.scores) / unit;
    step.at_aim = gain <= kAim;
    if (step.at_aim || gain <= size * std::min(0.2, 0.2 * size)) return step;
    checkpoint();
  }
  step.over_budget = true;
  return step;
}

// Where most residuals lie on a linear piece of the loss, a Newton step sees none of them, and is
// cut short by the first that it drives to zero. The primal-dual method of Chan, Golub and Mulet
// gives each the curvature of a secant, which fades as its predicted slope meets its true one.
// If that is not enough, a second try starts from a loss so smoothed that its quadratic piece holds
// half of the residuals, and narrows it at each step. Returns the number of steps.
Index Newton::primal_dual_steps(Index most, bool smooth_first) {
  double& smoothing = objective_.smoothing;
  if (smooth_first) {
    Vector reach = ((point_.scores - objective_.y).cwiseProduct(objective_.weights).array() /
                    (local_.slope.array().abs() + 1e-300))
                       .abs();
    std::nth_element(reach.begin(), reach.begin() + reach.size() / 2, reach.end());
    smoothing = std::min(reach[reach.size() / 2], 1e16);
  }
  Vector predicted = Vector::Zero(point_.scores.size());
  Index steps = 0;
  for (bool done = false; !done && steps < most; ++steps) {
    checkpoint();
    smoothing = smoothing > 1 ? smoothing / 3 : 0;
    local_ = local_at(point_.scores);
    const Vector before = local_.curvature;
    Vector model = before;
    for (Index i = 0; i < model.size(); ++i) {
      const double slope = local_.slope[i], gap = point_.scores[i] - objective_.y[i];
      if (model[i] > 0 || gap == 0) continue;
      const double bound = std::fabs(slope);
      model[i] = std::fabs((slope - std::clamp(predicted[i], -bound, bound)) / gap);
    }
    factorise(model);
    const Move step = direct_step().move;
    predicted = local_.slope + model.cwiseProduct(step.scores);
    const double length = search_along(step);
    const bool settled = curvature_change(before, local_.curvature) <= kSameCurvature;
    done = smoothing == 0 &&
           (length == 0 || (settled && (model - before).sum() <= 1e-6 * before.sum()));
  }
  smoothing = 0;
  local_ = local_at(point_.scores);
  return steps;
}

double Newton::solved_above(double z) const {
  double least = HUGE_VAL;
  for (const Node& node : nodes_)
    if (node.log_z >= std::log(z)) least = std::min(least, node.log_z);
  return std::exp(least);
}

bool Newton::factor_is_current() const {
  return side_.user == this && factored_z_ == z_ &&
         curvature_change(factored_curvature_, local_.curvature) <= kSameCurvature;
}

void Newton::escape_linear_pieces(Search& search, Index max_iterations) {
  constexpr Index kFirstTry = 25, kSmoothedTry = 150;
  if (++search.short_steps % kMostShortSteps != 0) return;
  const bool again = search.short_steps > kMostShortSteps;
  const Index left = max_iterations - search.report.iterations;
  search.report.iterations +=
      primal_dual_steps(std::min(again ? kSmoothedTry : kFirstTry, left), again);
}

// One step: exact if the factor is current, and else by conjugate gradients. Only an exact one can
// end the search. Returns whether to go on.
bool Newton::iterate(Search& search, Index max_iterations) {
  Report& report = search.report;
  ++report.iterations;
  bool exact = factor_is_current();
  if (!exact && (search.stale_factor || side_.steps_per_factorisation() < kCheapestFactor)) {
    factorise(local_.curvature);
    exact = true;
  }
  const double unit = score_unit();
  const Step step = exact ? direct_step() : iterative_step(unit);
  const double size = largest(step.move.scores) / unit;
  report.residual = size;
  if (!std::isfinite(largest(step.move.scores))) return false;

  if (size < search.enough && !step.over_budget) {
    point_.add(1, step.move);
    report.converged = true;
    return false;
  }

  // A step within the tolerance needs no line search.
  const Vector before = local_.curvature;
  Objective::Local after = local_at(point_.scores + step.move.scores);
  if (size <= kTolerance && curvature_change(before, after.curvature) <= kSameCurvature) {
    point_.add(1, step.move);
    local_ = std::move(after);
    report.converged = exact;
    search.stale_factor = true;
    return !exact;
  }

  const double length = search_along(step.move);
  const double change = curvature_change(before, local_.curvature);
  const bool last_is_next = step.at_aim && size * change <= kAim;
  search.stale_factor = step.over_budget || length == 0 || last_is_next;
  const bool has_linear_piece = !objective_.loss->is_margin() && (before.array() == 0).any();
  if (has_linear_piece && length > 0 && length < 0.1) escape_linear_pieces(search, max_iterations);

  const bool progressed = size > kNoise && change > kSameCurvature;
  search.idle_steps = progressed ? 0 : search.idle_steps + exact;
  if (search.idle_steps < kMostIdleSteps) return true;
  report.converged = size <= kNoise;
  return false;
}

void Newton::converge(Search& search, Index max_iterations) {
  Report& report = search.report;
  while (report.iterations < max_iterations && iterate(search, max_iterations)) checkpoint();
  if (report.converged) return;
  report.message =
      join("Newton's method stopped at z = ", z_, " after ", report.iterations,
           " steps, the last of relative size ", report.residual, " against a tolerance of ",
           kTolerance, "; a larger z is easier, and so is an X with no huge rows");
}

// The factor that the side holds is of a Hessian at this z, and preconditions the first steps.
Newton::Refit Newton::refit_without(const IndexVector& rows, Index max_iterations,
                                    double enough) const {
  Newton part(*this, rows);
  Search search{{false, 0, 0, {}, {}}, false, enough};
  part.converge(search, max_iterations);
  if (side_.user == &part) side_.user = nullptr;
  return {std::move(part.point_), std::move(search.report)};
}

Report Newton::solve(double z, Index max_iterations, const Vector& start) {
  z_ = z;
  if (start.size()) start_from(start);
  if (!nodes_.empty()) predict();
  const bool stale = side_.user != this || std::fabs(std::log(z / factored_z_)) > kFarthestFactor;
  Search search{{false, 0, 0, {}, {}}, stale};
  converge(search, max_iterations);
  const Report& report = search.report;
  if (!report.converged || report.residual > kTolerance) factorise(local_.curvature);
  if (!report.converged) return report;
  Vector tangent = -penalty_curvature(z) * side_.penalised(point_.coef);
  side_.solve(tangent);
  nodes_.push_back({std::log(z), point_, std::move(tangent)});
  return report;
}

}  // namespace rmtfast::convex
