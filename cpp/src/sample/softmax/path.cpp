// The search along z, and the public functions around it.
#include <optional>
#include <set>

#include "base/report.hpp"
#include "rmtfast/softmax_path.hpp"
#include "sample/softmax/held_out.hpp"

namespace rmtfast {
namespace softmax {
namespace {

// A held-out loss that gains less than this in a decade of z is not followed further.
constexpr double kNegligibleGain = 1e-4;

// With the factor c, a loss is known to about 1%. A gain far below that is not worth another fit.
constexpr double kWorthARefit = 3e-3;
// dc/d ln z on embeddings and images. Assuming it until it is measured usually saves a second fit.
constexpr double kUsualSlope = -0.02;

double ratio_between(double a, double b) { return std::max(a / b, b / a); }

void warn_of_rounding(Report& report, double z, double error) {
  if (error > kTolerableRounding)
    report.warnings.push_back(rounding_warning(z, error, "the fit", kDependentData));
}

class PathSearch {
 public:
  explicit PathSearch(Problem& problem) : problem_(problem), held_out_(problem) {}

  SoftmaxPath run(const VectorRef& given) {
    Progress progress("Newton path", kGridSteps + 2);
    progress_ = &progress;
    if (given.size()) {
      const std::set<double, std::greater<>> descending(given.begin(), given.end());
      expected_points_ = descending.size();
      if (descending.size() == 1) {
        settle(given[0]);
      } else {
        for (const double z : descending) visit(z);
      }
    } else {
      scan_default_grid();
    }
    show_steps(kGridSteps);

    choose();
    progress.advance();
    const Check check = check_and_calibrate();
    SoftmaxPath path = summarise(given, check);
    progress.advance();
    return path;
  }

 private:
  static constexpr Index kGridSteps = 18;

  bool is_voted_on() const { return held_out_.abstentions() < problem_.rows(); }
  // Without votes: a z at which the fit is confident of its own rows.
  double unvoted_z() const { return problem_.typical_z() / 100; }

  double criterion(const Summary& summary) const {
    const double loss = held_out_.read(summary, factor_.at(summary.z)).first;
    return summary.report.converged && !std::isnan(loss) ? loss : HUGE_VAL;
  }

  search::Curve curve() const {
    search::Curve points;
    for (const auto& [z, summary] : grid_) points.push_back({z, criterion(summary)});
    return points;
  }

  void show_steps(Index steps) {
    if (steps <= steps_shown_) return;
    progress_->advance(steps - steps_shown_);
    steps_shown_ = steps;
  }

  double visit(double z) {
    const Summary& summary = grid_[z] = held_out_.survey(z);
    // The default grid's length is not known, so its share of the bar fills ever more slowly.
    const double done = grid_.size(), total = std::max<double>(expected_points_, done + 1);
    show_steps(kGridSteps * done / total);
    return criterion(summary);
  }

  // A z at which rounding or the solver gives out ends the grid.
  bool extend_to(double z) {
    visit(z);
    const Summary& summary = grid_.at(z);
    const bool sound = summary.report.converged && summary.rounding_error <= kTolerableRounding;
    if (sound || grid_.size() <= 2) return true;
    grid_.erase(z);
    return false;
  }

  void scan_default_grid() {
    search::Range& range = range_.emplace(problem_.default_range());
    range.negligible = kNegligibleGain;
    if (!is_voted_on()) {
      for (const double z : {unvoted_z() * stride(), unvoted_z(), unvoted_z() / stride()}) visit(z);
      return;
    }
    expected_points_ = 4 + search::log_grid(range.low, range.high, range.per_decade).size();
    search::scan(range, [&](const Vector& z) -> Matrix {
      Vector values = Vector::Constant(z.size(), HUGE_VAL);
      for (Index j = z.size(); j-- > 0;) {
        if (!extend_to(z[j])) {
          exhausted_ = true;
          return z.size() == 1 ? Vector() : values;
        }
        values[j] = criterion(grid_.at(z[j]));
      }
      return values;
    });
    widen();
  }

  double stride() const { return std::pow(10.0, 1 / range_->per_decade); }

  // Even below a minimum, the loss falls again where a smaller scale of X comes into play.
  void widen() {
    const auto falls = [&] {
      search::Curve lowest = curve();
      lowest.resize(2);
      return search::falling_edge(lowest, kNegligibleGain) == GridEdge::lower;
    };
    while (range_ && !exhausted_ && grid_.begin()->first > range_->floor && falls())
      exhausted_ = !extend_to(grid_.begin()->first / stride());
    while (range_ && grid_.rbegin()->first < range_->ceiling &&
           search::falling_edge(curve(), kNegligibleGain) == GridEdge::upper)
      visit(grid_.rbegin()->first * stride());
  }

  void settle(double z) {
    best_z_ = z;
    best_ = held_out_.polish(z);
    if (grid_.empty() || grid_.count(z)) grid_[z] = best_;
  }

  search::Point interpolated_minimum() const {
    constexpr Index stencil = 4;
    search::Curve points = curve();
    const Index least = search::least(points), last = points.size() - 1;
    const search::Point on_grid = points[least];
    // The loss is closer to a polynomial in its logarithm.
    for (search::Point& point : points) point.value = std::log(point.value);
    const bool finite = std::all_of(points.begin(), points.end(),
                                    [](search::Point point) { return std::isfinite(point.value); });
    if (least == 0 || least == last || !finite) return on_grid;
    const search::Point lowest = search::interpolated_minimum(points, least, stencil);
    return {lowest.x, std::exp(lowest.value)};
  }

  // A small problem can afford to search between the grid's points.
  void choose() {
    constexpr double small_work = 1e7;
    if (grid_.size() == 1) return;
    if (!is_voted_on()) {
      const auto above = grid_.lower_bound(unvoted_z());
      return settle(above == grid_.end() ? grid_.rbegin()->first : above->first);
    }
    const double order = problem_.features.size() * (problem_.classes - 1.0);
    if (!held_out_.is_exact() || problem_.rows() * order * order > small_work ||
        held_out_.has_groups()) {
      if (!held_out_.is_exact()) factor_ = {interpolated_minimum().x, 1, kUsualSlope};
      settle(interpolated_minimum().x);
      if (held_out_.is_exact() && is_beaten()) settle_on_grid();
      return;
    }
    const auto trial = [&](double z) { return criterion(held_out_.survey(z)); };
    settle(search::refine(curve(), trial, 1e-4).z);
  }

  bool is_beaten() const {
    const search::Curve points = curve();
    const double margin = held_out_.is_exact() ? 0 : kWorthARefit;
    return points[search::least(points)].value < (1 - margin) * criterion(best_);
  }

  void settle_on_grid() {
    const search::Curve points = curve();
    settle(points[search::least(points)].x);
  }

  // From a point of the grid that is not too near: the next above, where refits are quicker, or
  // else the next below.
  double slope_of_factor(const Check& check) {
    constexpr double least_ratio = 1.5, greatest_ratio = 100;
    const auto slope_from = [&](double z) {
      return ratio_between(z, best_z_) < greatest_ratio
                 ? held_out_.slope_of_factor(check, best_z_, grid_.at(z))
                 : 0;
    };
    const auto above = grid_.lower_bound(best_z_ * least_ratio);
    if (above != grid_.end()) return slope_from(above->first);
    const auto after_below = grid_.upper_bound(best_z_ / least_ratio);
    return after_below == grid_.begin() ? 0 : slope_from(std::prev(after_below)->first);
  }

  // The factor c can move the minimum. It is known only nearby, so a long move is checked anew.
  Check check_and_calibrate() {
    constexpr Index most_checks = 3;
    constexpr double short_move = 1.1, long_move = 2.5;
    Check check = held_out_.check();
    if (held_out_.is_exact() || !is_voted_on()) return check;
    for (Index checks = 1;; ++checks) {
      factor_ = {best_z_, check.factor, slope_of_factor(check)};
      if (grid_.size() == 1 || checks == most_checks) return check;
      const search::Point lowest = interpolated_minimum();
      const bool promising = lowest.value < (1 - kWorthARefit) * criterion(best_) &&
                             ratio_between(lowest.x, best_z_) > short_move;
      if (!promising && !is_beaten()) return check;
      widen();
      settle(interpolated_minimum().x);
      if (is_beaten()) settle_on_grid();
      if (ratio_between(best_z_, factor_.z) < long_move) return check;
      check = held_out_.check();
    }
  }

  void warn(SoftmaxPath& path, const Check& check, bool given) const {
    std::vector<std::string>& warnings = path.report.warnings;
    if (const Index lone = held_out_.abstentions()) {
      warnings.push_back(
          lone_rows_warning(lone, problem_.rows(), !held_out_.has_groups(), is_voted_on()));
    }
    if (path.edge != GridEdge::none) warnings.push_back(edge_warning(best_z_, path.edge, given));
    if (check.disagrees) {
      warnings.push_back(join("approximate leave-one-out is doubtful at z = ", best_z_, ": on ",
                              check.rows, " rows its loss is ", check.alo_loss,
                              ", but real refits give ", check.refitted_loss,
                              "; use a larger z, or pass groups to have every row refitted"));
    } else if (!std::isfinite(path.best.alo_loss)) {
      warnings.push_back(join("approximate leave-one-out fails at z = ", best_z_,
                              ", where a row has leverage 1: use a larger z"));
    }
    warn_of_rounding(path.report, best_z_, best_.rounding_error);
  }

  SoftmaxPath summarise(const VectorRef& given, const Check& check) {
    SoftmaxPath path;
    path.shift_factor = factor_.at(best_z_);
    path.best = held_out_.publish(best_, path.shift_factor);
    if (grid_.count(best_z_) && is_voted_on()) path.edge = search::falling_edge(curve());
    path.z = given;
    if (given.size() == 0) {
      path.z.resize(grid_.size());
      std::transform(grid_.begin(), grid_.end(), path.z.begin(),
                     [](const auto& point) { return point.first; });
    }
    const Index count = path.z.size();
    path.train_loss = path.alo_loss = path.alo_error_rate = path.shift_factors =
        Vector::Zero(count);
    path.doubtful.resize(count);
    for (Index j = 0; j < count; ++j) {
      const double z = path.z[j];
      const Summary& summary = grid_.at(z);
      path.train_loss[j] = summary.train_loss;
      path.shift_factors[j] = factor_.at(z);
      std::tie(path.alo_loss[j], path.alo_error_rate[j]) =
          z == best_z_ ? std::pair(path.best.alo_loss, path.best.alo_error_rate)
                       : held_out_.read(summary, path.shift_factors[j]);
      path.doubtful[j] = !is_voted_on() || !std::isfinite(criterion(summary)) ||
                         summary.rounding_error > kTolerableRounding ||
                         (check.disagrees && z <= best_z_);
      path.starts.push_back(problem_.features.coefficients(held_out_.fits().at(z)));
    }
    for (const auto& [z, summary] : grid_)
      if (z != best_z_) merge(path.report, summary.report);
    merge(path.report, best_.report);
    if (path.report.converged) path.report.residual = best_.report.residual;
    warn(path, check, given.size() > 0);
    return path;
  }

  const Problem& problem_;
  HeldOut held_out_;
  std::map<double, Summary> grid_;
  ShiftFactor factor_;
  double best_z_ = 0;
  Summary best_;
  std::optional<search::Range> range_;  // Of the default grid.
  bool exhausted_ = false;
  Progress* progress_ = nullptr;
  Index expected_points_ = 0, steps_shown_ = 0;
};

}  // namespace
}  // namespace softmax

SoftmaxPath softmax_path(const Data& X, const IndexVector& labels, VectorRef z,
                         const RobustOptions& options, Multiclass loss) {
  if (z.size()) require_positive("z", z);
  softmax::Problem problem(X, labels, options, loss);
  return softmax::PathSearch(problem).run(z);
}

SoftmaxFit softmax_fit(const Data& X, const IndexVector& labels, double z,
                       const RobustOptions& options, Multiclass loss, MatrixRef start,
                       double shift_factor) {
  require_positive("z", z);
  require_positive("shift_factor", shift_factor);
  softmax::Problem problem(X, labels, options, loss);
  softmax::HeldOut held_out(problem);
  held_out.fits().suggest(z, start);
  const softmax::Summary summary = held_out.polish(z);
  SoftmaxFit fit = held_out.publish(summary, shift_factor);
  softmax::warn_of_rounding(fit.report, z, summary.rounding_error);
  return fit;
}

SoftmaxFits softmax_fits(const Data& X, const IndexVector& labels, VectorRef z,
                         const RobustOptions& options, Multiclass loss, MatrixRef start) {
  require_positive("z", z);
  softmax::Problem problem(X, labels, options, loss);
  softmax::Newton newton(problem);
  softmax::Continuation continuation(problem, newton);
  continuation.suggest(z.maxCoeff(), start);
  const std::set<double, std::greater<>> descending(z.begin(), z.end());
  Progress progress("Newton path", descending.size());
  SoftmaxFits fits;
  for (const double value : descending) {
    merge(fits.report, continuation.solve(value, newton.full_accuracy()));
    if (fits.report.warnings.empty())
      softmax::warn_of_rounding(fits.report, value, newton.rounding_error());
    progress.advance();
  }
  for (const double value : z)
    fits.coefficients.push_back(problem.features.coefficients(continuation.at(value)));
  return fits;
}

}  // namespace rmtfast
