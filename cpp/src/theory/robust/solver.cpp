#include "theory/robust/solver.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/constants.hpp"
#include "linalg/blas.hpp"
#include "search/grid.hpp"

namespace rmtfast::theory {
namespace {

// The tolerance at points that only lead the way, and the error below which a step that fails to
// reduce it has met round-off.
constexpr double kLoose = 1e-2, kRoundOff = 1e-6;
// Above these errors, the Jacobian is renewed but for its costly term, and renewed whole. An old
// Jacobian need not shrink the step once it is below kNearRoot.
constexpr double kStaleJacobian = 1e-7, kWrongJacobian = 1e-4, kNearRoot = 1e-3;
constexpr int kMostNewtonSteps = 50;
constexpr double kLongestLogStep = 3, kShortestStride = 1e-3;

double longest_log_step(const Unknowns& step) {
  return std::max(step.log_std().cwiseAbs().maxCoeff(), step.log_kappa().cwiseAbs().maxCoeff());
}

// The size of a step. η follows from the other unknowns, and is left out.
double size_of(const Unknowns& step, double score_unit) {
  if (!step.all.allFinite()) return kInfinity;
  const double shift = std::max(step.mean().cwiseAbs().maxCoeff(), std::abs(step.intercept()));
  return std::max(shift / score_unit, longest_log_step(step));
}

// The solved points nearest to t, nearest first.
std::vector<double> neighbours(const std::map<double, Vector>& solved, double t) {
  auto first = solved.lower_bound(t), last = first;
  for (int i = 0; i < 8; ++i) {
    if (first != solved.begin()) --first;
    if (last != solved.end()) ++last;
  }
  std::vector<double> found;
  for (; first != last; ++first) found.push_back(first->first);
  std::sort(found.begin(), found.end(),
            [t](double a, double b) { return std::abs(a - t) < std::abs(b - t); });
  return found;
}

// The polynomial through a few solved points, none so close to another as to amplify its error.
Unknowns predict(const std::map<double, Vector>& solved, double t, bool linear_means) {
  const std::vector<double> near = neighbours(solved, t);
  const double stride = std::abs(near[0] - t);
  const std::size_t most = stride < 0.5 ? 7 : stride < 0.7 ? 4 : 2;
  std::vector<double> nodes;
  for (const double candidate : near) {
    const auto crowds = [&](double node) { return std::abs(node - candidate) < stride / 5; };
    if (nodes.size() < most && std::none_of(nodes.begin(), nodes.end(), crowds))
      nodes.push_back(candidate);
  }
  const auto through_nodes = [&](double (*abscissa)(double)) {
    const Vector& nearest = solved.at(nodes[0]);
    Vector change = Vector::Zero(nearest.size());
    const Vector places = Eigen::Map<const Vector>(nodes.data(), nodes.size()).unaryExpr(abscissa);
    const Vector weights = search::lagrange_weights(places, abscissa(t));
    for (Index j = 0; j < weights.size(); ++j)
      change += weights[j] * (solved.at(nodes[j]) - nearest);
    change += nearest;
    Unknowns x{change.head(change.size() - 1)};
    x.eta() *= std::exp(change[change.size() - 1]);
    return x;
  };
  Unknowns x = through_nodes([](double s) { return s; });
  if (linear_means) {
    const Unknowns linear = through_nodes([](double s) { return std::exp(s); });
    x.mean() = linear.mean(), x.intercept() = linear.intercept();
  }
  return x;
}

// The corrected unknowns, or the right-hand sides where those lie clearly lower.
Vector unfloored(Vector logs, const Vector& right_sides) {
  for (Index a = 0; a < logs.size(); ++a) {
    const double value = std::exp(logs[a]);
    logs[a] = right_sides[a] < 0.999 * value ? right_sides[a] : value;
  }
  return logs;
}

}  // namespace

Vector RobustSolution::kappa() const { return unfloored(x.log_kappa(), at.kappa); }
Vector RobustSolution::variance() const { return unfloored(2 * x.log_std(), at.variance); }

// η spans many decades along a line, so its direction and the logarithm of its unit are kept.
void RobustSolver::record(Line& line, double t) const {
  Unknowns x = solution_.x;
  const double unit = std::max(solution_.at.slope_unit, std::numeric_limits<double>::min());
  x.eta() /= unit;
  Vector& kept = line.solved[t];
  kept.resize(x.all.size() + 1);
  kept << x.all, std::log(unit);
}

// A step is accepted if the next one, under the same Jacobian, is shorter (Deuflhard's natural
// monotonicity). Unlike a test on the residual, that does not depend on how equations are scaled.
bool RobustSolver::newton(Setting setting, const Unknowns& start, double tolerance,
                          int most_halvings) {
  Evaluation& at = solution_.at;
  if (budget_ <= 0 || !system_.evaluate(setting, start, trial_)) return false;
  std::swap(at, trial_);
  solution_.x = start;
  double& error = solution_.error = kInfinity;
  bool whole_jacobian = true;
  Matrix inverse;
  const auto correction = [&](const Evaluation& point) {
    return Unknowns{-linalg::product(inverse, point.residual.all)};
  };
  for (int iteration = 0; iteration < kMostNewtonSteps && budget_ > 0; ++iteration) {
    --budget_;
    ++iterations_;
    if (whole_jacobian || error > kStaleJacobian)
      inverse = system_.inverse_jacobian(at, whole_jacobian);
    if (inverse.size() == 0) return false;
    const Unknowns step = correction(at);
    const double unit = at.score_unit, length = size_of(step, unit);
    double share = std::min(1.0, kLongestLogStep / longest_log_step(step));
    for (int halvings = 0;; ++halvings, share /= 2) {
      if (halvings > most_halvings) {
        error = length;
        return false;
      }
      if (!system_.evaluate(setting, {at.x.all + share * step.all}, trial_)) continue;
      const Unknowns next = correction(trial_);
      error = size_of(next, unit);
      const bool met_round_off = whole_jacobian && error <= kRoundOff && error > length / 2;
      if (error <= tolerance || met_round_off) {
        std::swap(at, trial_);
        solution_.x = {at.x.all + next.all};
        return true;
      }
      const bool shrinks = error <= (1 - share / 4) * length;
      if (shrinks || (!whole_jacobian && error < kNearRoot)) break;
    }
    std::swap(at, trial_);
    solution_.x = at.x;
    whole_jacobian = error > kWrongJacobian || error > length / 50;
  }
  return false;
}

bool RobustSolver::start(Line& line, double t, double tolerance) {
  const double easy = std::max(t, std::log(system_.easy_z()));
  const Setting setting = line.setting(easy);
  if (!newton(setting, system_.guess(setting), easy == t ? tolerance : kLoose, 6)) return false;
  record(line, easy);
  return easy == t || follow(line, t, tolerance);
}

// Strides grow while Newton's method finds them easy, and shrink when it fails.
bool RobustSolver::follow(Line& line, double t, double tolerance) {
  double from = neighbours(line.solved, t)[0];
  for (double stride = 2.5; stride >= kShortestStride;) {
    const bool arrives = std::abs(t - from) <= stride;
    const double to = arrives ? t : from + std::copysign(stride, t - from);
    const Index before = iterations_;
    const Unknowns guess = predict(line.solved, to, line.linear_means);
    if (!newton(line.setting(to), guess, arrives ? tolerance : kLoose, 2)) {
      stride = std::abs(to - from) / 3;
      continue;
    }
    record(line, to);
    from = to;
    if (arrives) return true;
    if (iterations_ - before <= 3) stride = std::min(2 * stride, 10.0);
  }
  return false;
}

// Reaches z with smoothed scores, and then takes the smoothing away, or as much of it as can be.
bool RobustSolver::sharpen(double z) {
  const double widest = system_.target_scale();
  Line smoothed{[widest](double t) { return Setting{std::exp(t), widest}; }};
  if (!start(smoothed, std::log(z), kLoose)) return false;
  Line clearing{[z](double t) { return Setting{z, std::exp(t)}; }, true};
  record(clearing, std::log(widest));
  for (double smoothing = widest / 10; smoothing > 1e-15 * widest; smoothing /= 10) {
    if (!follow(clearing, std::log(smoothing), kLoose)) break;
    const Unknowns x = solution_.x;
    const bool slight = std::log(smoothing) < x.log_std().maxCoeff() || smoothing < 1e-10 * widest;
    if (slight && newton({z}, x, tolerance_, 2)) {
      record(path_, std::log(z));
      return true;
    }
  }
  // Where a class collapses onto a kink, θ grows as 1/smoothing, and round-off in P can forbid
  // less.
  for (double smoothing = 1e-9 * widest; smoothing < 2e-4 * widest; smoothing *= 10) {
    const double t = std::log(smoothing);
    if (t < clearing.solved.begin()->first - 1e-9) continue;
    if (newton({z, smoothing}, predict(clearing.solved, t, true), tolerance_, 2)) return true;
  }
  return false;
}

const RobustSolution& RobustSolver::solve(double z) {
  const double t = std::log(z);
  solution_.error = kInfinity;
  budget_ = most_iterations_ / 2;
  solution_.converged =
      path_.solved.empty() ? start(path_, t, tolerance_) : follow(path_, t, tolerance_);
  budget_ += most_iterations_ - most_iterations_ / 2;
  if (!solution_.converged) solution_.converged = sharpen(z);
  if (!solution_.converged && !system_.evaluate({z}, solution_.x, solution_.at))
    solution_.x.all.resize(0);
  return solution_;
}

}  // namespace rmtfast::theory
