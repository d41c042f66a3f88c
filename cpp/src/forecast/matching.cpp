// Equation (17), and its inverse.
#include "forecast/matching.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "search/grid.hpp"

namespace rmtfast::sample {
namespace {

using search::Point;

constexpr double kScanPerDecade = 4;
constexpr double kMargin = 1e4;       // How far the grid goes past each end of the spectrum.
constexpr double kLeastShare = 1e-3;  // The least z′/z that the search for the best z′ tries.
constexpr double kResolvedSlack = 1e-6;

// The polynomial through the six nearest rows of `table`, from `first` on, at `place`.
Vector interpolate(const Matrix& table, Index first, double place) {
  const Index count = std::min<Index>(6, table.rows() - first);
  const Index start = std::clamp<Index>(static_cast<Index>(place) - 2, first, table.rows() - count);
  const Vector nodes = Vector::LinSpaced(count, start, start + count - 1);
  return table.middleRows(start, count)
      .transpose()
      .lazyProduct(search::lagrange_weights(nodes, place));
}

Match beyond(std::string reason) {
  return {Estimate::kNone, Estimate::kNone, Reach::beyond, std::move(reason)};
}

}  // namespace

PilotScan::PilotScan(const Pilot& pilot)
    : pilot_(pilot), first_z_(pilot.spectrum().lower / kMargin) {
  const Vector z = search::log_grid(first_z_, pilot.spectrum().upper * kMargin, kScanPerDecade);
  const Stripes stripes = pilot.stripes();
  std::vector<LossSums> sums(z.size() * stripes.count());
  const auto add = [&](const PilotPanel& panel) {
    sums[panel.stripe * z.size() + panel.z_index].add(panel);
  };
  pilot.sweep("Trying regularisers", z, add, stripes);
  for (Index k = z.size(); k < z.size() * stripes.count(); ++k) sums[k % z.size()].merge(sums[k]);

  logs_.resize(z.size(), 4);
  for (Index k = 0; k < z.size(); ++k) {
    const LossMeans mean = sums[k].means();
    logs_.row(k) << std::log(mean.loss + 1e-300), std::log1p(mean.gamma),
        std::log(mean.weighted_loss + 1e-300), std::log1p(mean.weighted_gamma);
    if (sums[k].least_slack() < kResolvedSlack) resolved_ = k + 1;
  }
  // A minimum seeks out errors. So, going down from the pilot's own best z, the search stops where
  // the rows grow uneven, or the standard error of R exceeds both 5% and 2.5 times its first value.
  const auto variance = [&](Index k) {
    return sums[k].relative_variance(0) * pilot.traces(z[k]).inflation;
  };
  logs_.col(0).tail(z.size() - resolved_).minCoeff(&trusted_);
  trusted_ += resolved_;
  const double limit = std::max(0.05 * 0.05, 2.5 * 2.5 * variance(trusted_));
  const auto sound = [&](Index k) {
    return variance(k) <= limit && sums[k].unevenness() <= kMostUnevenness;
  };
  while (trusted_ > resolved_ && sound(trusted_ - 1)) --trusted_;
  own_best_ = minimum(0, resolved_).x;
}

double PilotScan::z_at(double place) const {
  return first_z_ * std::pow(10.0, place / kScanPerDecade);
}

double PilotScan::log_mse(double s, double place) const {
  const Vector x = interpolate(logs_, resolved_, place);
  const LossMeans mean{std::exp(x[0]), std::expm1(x[1]), std::exp(x[2]), std::expm1(x[3])};
  return std::clamp(std::log(mean.mse(s)), -1e4, 1e4);
}

// Whether a z′ below the one that this place answers for changes nothing.
bool PilotScan::flat_below(double s, Index place) const {
  return (s <= 0 && place == 0) || pilot_.traces(z_at(place)).saturated;
}

// Whether the pilot sees down to z = 0, if roughly, and finds no MSE there 2% below `log_floor`.
bool PilotScan::confirms_floor(double log_floor) const {
  const PilotTraces bottom = pilot_.traces(z_at(resolved_));
  if (!bottom.saturated || bottom.inflation > 4) return false;
  for (Index k = resolved_; k < trusted_; ++k)
    if (log_mse(1, k) < log_floor - 0.02) return false;
  return true;
}

Point PilotScan::minimum(double s, double low) const {
  const Index last = logs_.rows() - 1;
  const auto curve = [&](double place) { return log_mse(s, place); };
  const auto at = [&](double place) {
    place = std::clamp<double>(place, low, last);
    return Point{place, curve(place)};
  };
  Point least = at(last);
  for (Index k = last - 1; k > low - 1; --k)
    if (const Point trial = at(k); trial.value < least.value) least = trial;
  return search::minimise(curve, at(least.x - 1), least, at(least.x + 1), 1e-5);
}

Match PilotScan::best(double s) const {
  const Index last = logs_.rows() - 1, lowest = s > 0 ? trusted_ : resolved_;
  // At a smaller size, z′ falls to 0 before z does.
  const auto room = [&](double at) { return 1 + s * pilot_.traces(z_at(at)).delta - kLeastShare; };
  double low = lowest;
  if (room(low) < 0) {
    if (room(last) <= 0) return beyond("this size is too small to forecast");
    low = search::find_root(room, {low, room(low)}, {1.0 * last, room(last)}, 1e-6);
  }
  Point least = minimum(s, low);
  // More samples can always keep the pilot's own z, so that their MSE is no higher.
  if (s > 0 && log_mse(s, own_best_) < least.value) least = {own_best_, log_mse(s, own_best_)};

  Match match{z_at(least.x), matching_z(s, z_at(least.x))};
  const double least_z = matching_z(s, z_at(lowest));
  // With unlimited data the best z is 0, whatever noise does to the curve.
  const bool open = s == 1 ? !confirms_floor(least.value) : match.z <= 1.05 * least_z;
  if (open && !flat_below(s, lowest)) {
    match.reach = Reach::bound;
    match.reason =
        "a smaller z may do better, but the pilot has too few samples for its features to tell";
  }
  return match;
}

Match PilotScan::given(double s, double z) const {
  const double low = z_at(resolved_), least_z = matching_z(s, low);
  if (z <= least_z) {
    if (flat_below(s, resolved_)) return {low, z};
    return beyond(join("at this size the pilot answers only for z >= ", least_z,
                       ": it has too few samples for its features"));
  }
  // δ falls as z grows, so one step from a point at which 1 + sδ > 0 passes the root.
  const double top = std::max(z, z_at(logs_.rows() - 1)), share = matching_z(s, top) / top;
  if (share <= 0) return beyond("this size is too small to forecast");
  const auto excess = [&](double log_z) {
    const double trial = std::exp(log_z);
    return 1 + s * pilot_.traces(trial).delta - std::min(z / trial, 1e300);
  };
  const double left = std::log(low) - 1e-9,
               right = std::log(top) + std::abs(std::log(share)) + 1e-9;
  return {std::exp(search::find_root(excess, {left, excess(left)}, {right, excess(right)}, 1e-12)),
          z};
}

}  // namespace rmtfast::sample
