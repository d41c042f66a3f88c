// The held-out curve, from large z downwards. Each step down costs more than the last, so the
// default grid ends just past the minimum.
#include <optional>

#include "base/checks.hpp"
#include "search/refining_grid.hpp"
#include "solvers/lanczos/ridge_state.hpp"

namespace rmtfast::lanczos {
namespace {

constexpr Index kPerDecade = 4, kStencil = 5;
// In the system's unit, in which K's trace is 1.
constexpr double kLargestZ = 1e2, kSmallestZ = 1e-30;
// Points past the minimum may take this many steps, or a few times those that found it.
constexpr Index kStepsPastMinimum = 300;

struct Point {
  double z = 0, train_mse = std::nan(""), dof = std::nan(""), noise = 0;
  Vector by_output = {};
};

// Points in descending order.
class Descent {
 public:
  explicit Descent(const Solver::State& state)
      : state_(state),
        system_(state.system()),
        sweep_(system_, state.plan().lanes(), state.plan().is_exact()),
        negligible_(1e-9 * system_.target_norms().squaredNorm()) {}

  const std::vector<Point>& points() const { return points_; }
  Index steps() const { return sweep_.steps(); }

  // Adds the first of these z, and perhaps the next. Returns the failure, if none can be reached.
  std::optional<OutOfReach> add(VectorRef z) {
    const Index count = std::min<Index>(z.size(), sweep_.keeps_whole_basis() ? 1 : 2);
    const Index past = std::max(kStepsPastMinimum, 4 * steps_at_minimum_);
    const Index limit = points_.empty() || falls() || !has_seen_columns()
                            ? state_.most_steps
                            : std::min(state_.most_steps, past);
    for (Index tried = count;; tried = 1) {
      try {
        Index k = 0;
        for (Estimate& estimate : sweep_.at(z.head(tried), limit)) record(z[k++], estimate);
        return {};
      } catch (const OutOfReach& failure) {
        if (tried == 1) return failure;
      }
    }
  }

  // Leaves the estimate at the caller's z for its scores.
  void leave_estimate(double z) {
    if (!sweep_.has_first_precision()) return;
    try {
      const Vector own = Vector::Constant(1, z / system_.unit());
      hold(state_.at_best_z, z, std::move(sweep_.at(own, state_.most_steps)[0]));
    } catch (const OutOfReach&) {  // The scores will say so, if they are asked for.
    }
  }

  search::Curve curve() const {
    search::Curve curve;
    for (const Point& point : points_)
      curve.insert(curve.begin(), {point.z, point.by_output.sum()});
    return curve;
  }
  GridEdge edge() const { return search::falling_edge(curve(), negligible_); }

  // Whether the minimum may lie lower. A level stretch proves nothing unless the fit is complete.
  bool falls() const { return points_.size() < 2 || edge() == GridEdge::lower; }
  bool has_turned() const {
    constexpr double kRise = 2e-3, kCompleteFit = 0.9;
    const search::Curve values = curve();
    const double least = values[search::least(values)].value;
    const bool complete = points_.back().dof >= kCompleteFit * system_.most_dof();
    return values[0].value > least * (1 + kRise) + negligible_ ||
           (!falls() && (complete || least <= negligible_));
  }

  // A column is hardly fitted until z is below its variance. So a second minimum may lie lower
  // while that holds of most columns, or of one that would explain much of the residuals.
  bool has_seen_columns() const {
    constexpr double kTellingShare = 0.01, kTellingRows = 25;
    const double z = points_.back().z;
    if (z > system_.median_variance()) return false;
    const auto variances = system_.variances().array();
    const auto unfitted = variances > 0 && variances < z;
    if (!unfitted.any() || points_.back().train_mse <= negligible_) return true;
    const double telling = kTellingShare + kTellingRows / system_.rows();
    return !(unfitted && system_.explicable_shares(residuals_).array() > telling).any();
  }

 private:
  // A slack's relative error counts twice in its row's loss, and I − H is symmetric, so that pairs
  // of rows share theirs: the loss has a variance of at most 8·Σ (loss_i)²·noise_i.
  void record(double z, Estimate& estimate) {
    const fit::HeldOut& rules = state_.rules;
    const Slacks slacks(system_, estimate, z);
    const bool refitted = estimate.refitted.size();
    const Matrix& weighted = refitted ? estimate.refitted : estimate.residuals;
    const Vector divisors = held_out_divisors(estimate, slacks, rules.shares).cwiseAbs2();
    const double most =
        rules.classifies() ? fit::kLargestRowLoss * state_.set.Y.row(0).squaredNorm() : HUGE_VAL;
    Point point{z, 0, std::max(0.0, system_.rows() - slacks.sum), 0, Vector::Zero(weighted.rows())};
    for (Index i = 0; i < weighted.cols(); ++i) {
      const double square = weighted.col(i).squaredNorm();
      if (square == 0) continue;
      const double loss = rules.loss_shares[i] * std::min(square / divisors[i], most);
      point.by_output += loss / square * weighted.col(i).cwiseAbs2();
      if (!refitted) point.noise += 8 * loss * loss * slacks.noise[i];
    }
    point.noise = std::sqrt(point.noise);
    point.train_mse = estimate.residuals.squaredNorm();
    residuals_ = std::move(estimate.residuals);
    points_.push_back(std::move(point));
    if (search::least(curve()) == 0 && falls()) steps_at_minimum_ = steps();
  }

  const Solver::State& state_;
  const System& system_;
  Sweep sweep_;
  double negligible_;
  std::vector<Point> points_;
  Matrix residuals_;  // At the last point.
  Index steps_at_minimum_ = 0;
};

// The least of the shown points, or the minimum between the evenly spaced `fine` ones.
template <class Criterion>
search::Point minimum_of(const std::vector<Point>& shown, const std::vector<Point>& fine,
                         Criterion criterion) {
  const auto curve_of = [&](const std::vector<Point>& points) {
    Vector z(points.size()), values(points.size());
    for (Index k = 0; k < z.size(); ++k) z[k] = points[k].z, values[k] = criterion(points[k]);
    return search::curve_of(z, values);
  };
  const search::Curve given = curve_of(shown), even = curve_of(fine);
  const search::Point best = given[search::least(given)];
  if (even.empty()) return best;
  const search::Point refined = search::interpolated_minimum(even, search::least(even), kStencil);
  return refined.value >= 0 && refined.value < best.value * (1 - 1e-13) ? refined : best;
}

RidgeCurve curve_through(const System& system, const std::vector<Point>& shown,
                         const std::vector<Point>& fine) {
  const Index m = shown.size(), d = system.outputs();
  RidgeCurve curve;
  curve.z = curve.train_mse = curve.dof = Vector(m);
  curve.loo_mse_by_output.resize(m, d);
  for (Index k = 0; k < m; ++k) {
    curve.z[k] = shown[k].z;
    curve.train_mse[k] = shown[k].train_mse;
    curve.dof[k] = shown[k].dof;
    curve.loo_mse_by_output.row(k) = shown[k].by_output;
  }
  curve.gcv = curve.train_mse.array() / (1 - curve.dof.array() / system.rows()).square();
  curve.loo_mse = curve.loo_mse_by_output.rowwise().sum();
  const search::Point best =
      minimum_of(shown, fine, [](const Point& p) { return p.by_output.sum(); });
  curve.best_z = best.x, curve.best_mse = best.value;
  curve.best_z_by_output.setConstant(d, best.x);
  for (Index c = 0; d > 1 && c < d; ++c)
    curve.best_z_by_output[c] =
        minimum_of(shown, fine, [=](const Point& p) { return p.by_output[c]; }).x;
  const auto distance = [&](const Point& p) { return std::abs(std::log(p.z / best.x)); };
  const std::vector<Point>& near = fine.empty() ? shown : fine;
  curve.best_mse_noise =
      std::min_element(near.begin(), near.end(), [&](const Point& a, const Point& b) {
        return distance(a) < distance(b);
      })->noise;
  curve.method = SolverMethod::iterative;
  return curve;
}

RidgeCurve refused(const Solver::State& state, const OutOfReach& failure) {
  RidgeCurve curve;
  curve.best_z = curve.best_mse = std::nan("");
  curve.method = SolverMethod::iterative;
  curve.report = state.refusal(failure);
  return curve;
}

RidgeCurve on_default_grid(const Solver::State& state) {
  const System& system = state.system();
  const Vector z = search::log_grid(kSmallestZ, kLargestZ, kPerDecade).reverse();
  const Index expected = (z.array() > system.median_variance() / 10).count();
  Progress progress("Trying regularisers", expected + 1);
  Descent descent(state);
  const auto count = [&] { return static_cast<Index>(descent.points().size()); };
  while (count() < z.size()) {
    const Index before = std::min(count(), expected);
    const std::optional<OutOfReach> failure = descent.add(z.tail(z.size() - count()));
    if (failure && (descent.falls() || !descent.has_seen_columns()))
      return refused(state, *failure);
    progress.advance(std::min(count(), expected) - before);
    if (failure || (descent.has_turned() && descent.has_seen_columns())) break;
  }
  progress.advance(expected + 1);
  std::vector<Point> points(descent.points().rbegin(), descent.points().rend());
  for (Point& point : points) point.z *= system.unit();
  RidgeCurve curve = curve_through(system, points, points);
  curve.edge = descent.edge();
  curve.report.iterations = descent.steps();
  descent.leave_estimate(curve.best_z);
  return curve;
}

RidgeCurve on_given_grid(const Solver::State& state, const Vector& given) {
  const System& system = state.system();
  const Vector own = given / system.unit();
  const Vector extra =
      search::refining_grid(own, kSmallestZ, 1e4 * kLargestZ, kPerDecade, kStencil);
  std::vector<double> all(own.begin(), own.end());
  all.insert(all.end(), extra.begin(), extra.end());
  std::sort(all.rbegin(), all.rend());
  all.erase(std::unique(all.begin(), all.end()), all.end());
  const Eigen::Map<const Vector> z(all.data(), all.size());

  Progress progress("Trying regularisers", z.size());
  Descent descent(state);
  std::optional<OutOfReach> failure;
  Index count = 0;
  while (count < z.size() && !(failure = descent.add(z.tail(z.size() - count)))) {
    progress.advance(descent.points().size() - count);
    count = descent.points().size();
  }
  if (failure && (descent.falls() || !descent.has_seen_columns())) return refused(state, *failure);
  progress.advance(z.size());

  const auto point_at = [&](double at, double callers) {
    const Index k = std::find(all.begin(), all.end(), at) - all.begin();
    Point point = k < count ? descent.points()[k] : Point{};
    if (k >= count) point.by_output.setConstant(system.outputs(), std::nan(""));
    point.z = callers;
    return point;
  };
  std::vector<Point> shown, fine;
  for (Index k = 0; k < own.size(); ++k) shown.push_back(point_at(own[k], given[k]));
  for (const double at : extra) {
    const double callers = std::clamp(at * system.unit(), given.minCoeff(), given.maxCoeff());
    if (at >= z[count - 1]) fine.push_back(point_at(at, callers));
  }
  RidgeCurve curve = curve_through(system, shown, fine);
  if (curve.best_z <= given.minCoeff() || curve.best_z >= given.maxCoeff())
    curve.edge = search::falling_edge(search::curve_of(curve.z, curve.loo_mse));
  curve.report.iterations = descent.steps();
  descent.leave_estimate(curve.best_z);
  if (failure) {
    curve.report.warnings.emplace_back(
        Warning::Code::not_converged, failure->z * system.unit(),
        join("the curve is NaN at the smallest z, which lie past its minimum: ",
             state.refusal(*failure).message));
  }
  return curve;
}

}  // namespace

RidgeCurve Solver::path(const Vector& z) const {
  RidgeCurve curve = z.size() ? on_given_grid(*state_, z) : on_default_grid(*state_);
  const std::vector<Warning>& doubts = state_->rules.warnings;
  curve.report.warnings.insert(curve.report.warnings.end(), doubts.begin(), doubts.end());
  return curve;
}

}  // namespace rmtfast::lanczos
