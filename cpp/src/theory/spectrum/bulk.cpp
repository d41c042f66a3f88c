// The support and the density of equation (20).
// In a gap the number of eigenvalues below x is known exactly, so two points of equal count have no
// support between them. Otherwise bisection finds a point of the support, and a march in both
// directions finds the ends of its band. No band can be missed, however narrow.
#include "theory/spectrum/bulk.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "base/parallel.hpp"

namespace rmtfast::theory {
namespace {

constexpr double kResolution = 1e-11;  // Of a gap or a band, as a share of its location.
constexpr double kNoCount = 1e-7;      // Fewer eigenvalues than this are round-off.
constexpr int kMostSteps = 100000;

struct Gap {
  std::optional<AxisPoint> point;  // None at x = 0.
  double count;
  double x() const { return point ? point->x : 0; }
};

struct Edge {
  double x;
  std::optional<AxisPoint> beyond;  // None if the march reached the floor.
};

// Within the support, v = x(1 + δ) traces a curve in the upper half plane. For one class that curve
// stays above each tangent circle centred on the real axis, so a step that keeps within the circle
// cannot jump a gap. For several, the pace is set by the class that does most to sustain the
// imaginary parts, which is the one with the largest n_a (Im δ_a)²/|1 + δ_a|².
struct Pace {
  Pace(const AxisSolver& axis, const AxisPoint& point, int direction) {
    axis.weights(point).imag().cwiseProduct(point.delta.imag()).minCoeff(&leader);
    const Complex rate =
        (1.0 + point.delta[leader] + point.slope[leader]) / point.delta[leader].imag();
    const double climb = direction * rate.imag(), drift = 1.5 * rate.real();
    // (Im v)² may fall to a 25th; near an edge it is linear in x, and so the distance does too.
    step = 0.96 / (std::sqrt(climb * climb + 0.96 * drift * drift) - climb);
    step = std::min({step, 3 / std::abs(climb), direction > 0 ? 3 : 0.96});
    to_edge = climb < 0 ? -0.5 / climb : kInfinity;
  }

  Index leader = 0;
  double step, to_edge;  // As shares of x.
};

class Explorer {
 public:
  explicit Explorer(AxisSolver& axis)
      : axis_(axis), mixture_(axis.mixture()), structure_(mixture_.structure()) {
    const Vector shares = mixture_.shares();
    const double ratio = static_cast<double>(mixture_.dimension()) / mixture_.total_count();
    double least = kInfinity;
    norms_.setZero(shares.size());
    for (Index a = 0; a < shares.size(); ++a) {
      if (shares[a] == 0 || structure_.traces()[a] == 0) continue;
      const Vector values = structure_.eigenvalues(Vector::Unit(shares.size(), a));
      norms_[a] = values.maxCoeff();
      const double cut = 64 * structure_.round_off() * norms_[a];
      const double first = *std::upper_bound(values.data(), values.data() + values.size(), cut);
      least = std::min(least, std::max(shares[a], ratio) * first);
      bulk_.ceiling += 1.5 * norms_[a] * std::pow(std::sqrt(shares[a]) + std::sqrt(ratio), 2);
      checkpoint();
    }
    require(std::isfinite(4 * bulk_.ceiling), "covariances are too large: rescale them");
    bulk_.floor = std::max({std::isfinite(least) ? 1e-12 * least : 0,
                            1e4 * structure_.round_off() * norms_.dot(shares), 1e-300});
    population_ = structure_.eigenvalues(shares);
  }

  Bulk run() && {
    const double p = static_cast<double>(mixture_.dimension());
    bulk_.zeros = count_zeros(mixture_, Means::ignored, bulk_.floor);
    if (bulk_.ceiling == 0) return std::move(bulk_);
    const Vector far = structure_.traces() / -bulk_.ceiling / mixture_.total_count();
    if (auto top = axis_.find(bulk_.ceiling, far.cast<Complex>())) {
      open_.push_back({{std::nullopt, bulk_.zeros}, {top, p}});
    }
    Progress progress("Finding the spectrum", mixture_.dimension());
    while (!open_.empty() && axis_.report().converged) {
      const auto [left, right] = std::move(open_.back());
      open_.pop_back();
      const std::size_t known = bulk_.bands.size();
      if (right.count - left.count > kNoCount) explore(left, right);
      if (bulk_.bands.size() > known) {
        progress.advance(
            std::lround(bulk_.bands.back().count_above - bulk_.bands.back().count_below));
      }
    }
    std::sort(bulk_.bands.begin(), bulk_.bands.end(),
              [](const Band& a, const Band& b) { return a.lower < b.lower; });
    return std::move(bulk_);
  }

 private:
  void explore(const Gap& left, const Gap& right) {
    if (!left.point && right.x() <= 1.01 * bulk_.floor) {
      warn_of_floor(right.count - left.count, "are counted as zero");
      bulk_.zeros = right.count;
      return;
    }
    if (right.x() - left.x() <= 4 * resolution(*right.point)) {
      bulk_.bands.push_back(
          {left.x(), right.x(), left.count, right.count, left.point, right.point});
      return;
    }
    const std::optional<AxisPoint> middle = axis_.find(next_probe(left, right));
    if (!middle) return;
    if (middle->inside) return trace_band(*middle, left, right);
    const Gap gap{middle, axis_.count(*middle)};
    open_.push_back({left, gap});
    open_.push_back({gap, right});
  }

  // With many samples, the bands are narrow and lie at the population's eigenvalues.
  double next_probe(const Gap& left, const Gap& right) const {
    const auto rank = static_cast<Index>((left.count + right.count) / 2);
    const double guess = population_[std::clamp<Index>(rank, 0, population_.size() - 1)];
    const double low = std::max(left.x(), bulk_.floor);
    if (guess > low * (1 + 1e-3) && guess < right.x() * (1 - 1e-3)) return guess;
    if (left.point) return std::sqrt(left.x()) * std::sqrt(right.x());
    return std::max(low, right.x() * std::min(0.25, std::sqrt(right.x() / bulk_.ceiling)));
  }

  void trace_band(const AxisPoint& start, const Gap& left, const Gap& right) {
    std::vector<AxisPoint> anchors{start};
    const std::optional<Edge> lower = march(anchors, -1, left.point);
    std::reverse(anchors.begin(), anchors.end());
    const std::optional<Edge> upper = march(anchors, 1, right.point);
    if (!lower || !upper) return;
    const Gap above{upper->beyond, axis_.count(*upper->beyond)};
    const Gap below{lower->beyond, lower->beyond ? axis_.count(*lower->beyond) : bulk_.zeros};
    if (!below.point) extend_to_zero(anchors.front());
    bulk_.bands.push_back({lower->x, upper->x, below.count, above.count, below.point, above.point,
                           std::move(anchors)});
    if (below.point) open_.push_back({left, below});
    open_.push_back({above, right});
  }

  // Appends points to `path` until its band ends, as it must before the gap point `limit`.
  std::optional<Edge> march(std::vector<AxisPoint>& path, int direction,
                            const std::optional<AxisPoint>& limit) {
    double last_estimate = std::numeric_limits<double>::quiet_NaN();
    for (int steps = 0; steps < kMostSteps; ++steps) {
      const AxisPoint here = path.back();
      if (direction < 0 && here.x <= 1.01 * bulk_.floor) return Edge{0, std::nullopt};
      const Pace pace(axis_, here, direction);
      const double tiny = resolution(here), room = limit ? std::abs(limit->x - here.x) : here.x;
      // Newton's method on (Im v)² estimates the edge, 600 times better at each step.
      const double distance = here.x * pace.to_edge, estimate = here.x + direction * distance;
      const bool settled =
          distance < 1e-2 * here.x && std::abs(estimate - last_estimate) <= 20 * tiny;
      last_estimate = estimate;
      if (!settled) {
        const double length = std::min(here.x * pace.step, 0.96 * room);
        if (auto next = step(here, direction * length, pace.leader)) {
          path.push_back(std::move(*next));
          continue;
        }
      }
      // Only a point of the gap proves an edge: the density may merely come close to zero.
      const double ahead = std::min(room, settled || distance < 4 * tiny ? distance : 0);
      const double edge = here.x + direction * ahead, x = edge + direction * tiny;
      if (limit && ahead + tiny >= room) return Edge{edge, limit};
      std::optional<AxisPoint> beyond = axis_.find(x, here.predict(x));
      if (!beyond) return std::nullopt;
      if (!beyond->inside) return Edge{edge, beyond};
      path.push_back(std::move(*beyond));
    }
    axis_.fail(path.back().x);
    return std::nullopt;
  }

  // The longest of the steps length, length/2, … that lands in the support, near its prediction.
  std::optional<AxisPoint> step(const AxisPoint& from, double length, Index leader) {
    int failures = 0;
    for (const double tiny = resolution(from); std::abs(length) > tiny; length /= 2) {
      const double x = std::max(from.x + length, bulk_.floor);
      const VectorOf<Complex> guess = from.predict(x);
      std::optional<AxisPoint> to = axis_.refine(x, guess);
      // No shorter step gets past an edge of another class that lies within the leader's band.
      if (!to && ++failures > 1) to = axis_.descend(x);
      if (!to || !to->inside) continue;
      const double height =
          std::max(from.delta[leader].imag() * (from.x / x), to->delta[leader].imag());
      if (std::abs(to->delta[leader] - guess[leader]) <= 0.3 * height) return to;
    }
    return std::nullopt;
  }

  // The least distance that can be resolved at a point.
  double resolution(const AxisPoint& point) const {
    const double size = axis_.weights(point).cwiseAbs().dot(norms_);
    return kResolution * point.x + std::min(64 * structure_.round_off() * size, 0.01 * point.x);
  }

  // Where the rank equals the number of samples, the count grows from zero as a power of x, most
  // often ½. The power is trusted if it also gives the slope of the density.
  void extend_to_zero(const AxisPoint& lowest) {
    const double density = axis_.log_density(lowest);
    bulk_.floor = lowest.x;
    bulk_.floor_count = std::max(axis_.count(lowest) - bulk_.zeros, 1e-3 * density);
    bulk_.power = density / bulk_.floor_count;
    const double ratio = 1.01;
    const AxisPoint next{ratio * lowest.x, lowest.predict(ratio * lowest.x), {}, true};
    const double power = std::log(axis_.log_density(next) / density) / std::log(ratio);
    if (!(std::abs(power - bulk_.power) < 0.01))
      warn_of_floor(bulk_.floor_count, "are extrapolated");
  }

  void warn_of_floor(double count, const char* fate) {
    const double share = count / static_cast<double>(mixture_.dimension());
    if (share < 1e-6) return;
    bulk_.warnings.emplace_back(
        Warning::Code::rounding,
        join("a share ", share, " of the eigenvalues lie below ", bulk_.floor,
             ", where round-off cannot tell them from zero, and ", fate));
  }

  AxisSolver& axis_;
  const Mixture& mixture_;
  const Structure& structure_;
  Vector norms_;       // ‖Σ_a‖
  Vector population_;  // The eigenvalues of Σ c_a Σ_a.
  Bulk bulk_;
  std::vector<std::pair<Gap, Gap>> open_;  // Ranges still to explore.
};

}  // namespace

Bulk find_bulk(AxisSolver& axis) { return Explorer(axis).run(); }

// As z ↓ 0, δ_a stays bounded for the classes of the best S and diverges for the others. So only
// the k + 1 sets of least δ need trying, not all 2ᵏ.
double count_zeros(const Mixture& mixture, Means means, double floor) {
  const Index k = mixture.classes();
  const double p = static_cast<double>(mixture.dimension());
  const Vector& counts = mixture.counts();
  std::vector<Index> order;
  for (Index a = 0; a < k; ++a) {
    if (counts[a] > 0) order.push_back(a);
  }
  const bool scarce =
      std::any_of(order.begin(), order.end(), [&](Index a) { return counts[a] < p; });
  if (scarce && order.size() > 1) {
    const Vector delta = DeltaSolver<double>(mixture, means, false).solve(100 * floor).delta;
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return delta[a] < delta[b]; });
  }
  std::vector<bool> chosen(k, false);
  double least = std::min(p, counts.sum());
  for (auto next = order.begin(); next != order.end();) {
    chosen[*next++] = true;
    const double others = std::accumulate(next, order.end(), 0.0,
                                          [&](double sum, Index a) { return sum + counts[a]; });
    if (others >= least) continue;
    const Index rank = mixture.structure().rank(chosen, means == Means::included);
    least = std::min(least, static_cast<double>(rank) + others);
    checkpoint();
  }
  return p - least;
}

}  // namespace rmtfast::theory
