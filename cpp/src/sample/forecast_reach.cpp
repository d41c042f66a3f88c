#include "sample/forecast_reach.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/checks.hpp"
#include "linalg/scalar_search.hpp"

namespace rmtfast::sample {
namespace {

using linalg::Point;

const double kStep = std::log(10.0) / 4;
constexpr double kMargin = 1e4;       // How far the grid goes past each end of the spectrum.
constexpr double kLeastShare = 1e-3;  // The least z′/z that the search for the best z′ tries.
constexpr double kLeastSlack = 1e-6;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The polynomial through the six nearest of values[first…], at `place`.
double interpolate(const Vector& values, Index first, double place) {
  const Index count = std::min<Index>(6, values.size() - first);
  const Index start =
      std::clamp<Index>(static_cast<Index>(place) - 2, first, values.size() - count);
  double sum = 0;
  for (Index i = start; i < start + count; ++i) {
    double term = values[i];
    for (Index j = start; j < start + count; ++j) term *= j == i ? 1 : (place - j) / (i - j);
    sum += term;
  }
  return sum;
}

Match beyond(std::string reason) {
  return {Estimate::kNone, Estimate::kNone, Reach::beyond, std::move(reason)};
}

}  // namespace

PilotScan::PilotScan(const Pilot& pilot)
    : pilot_(pilot), first_z_(pilot.spectrum().lower / kMargin) {
  const double span = std::log(pilot.spectrum().upper * kMargin / first_z_);
  Vector z(2 + static_cast<Index>(span / kStep));
  for (Index k = 0; k < z.size(); ++k) z[k] = z_at(k);
  std::vector<PilotSums> sums(z.size());
  pilot.sweep("Scanning z", z, [&](const PilotPanel& panel) { sums[panel.z_index].add(panel); });

  log_loss_.resize(z.size()), log_gain_.resize(z.size());
  for (Index k = 0; k < z.size(); ++k) {
    log_loss_[k] = std::log(sums[k].mse() + 1e-300);
    log_gain_[k] = std::log1p(sums[k].mean_gamma());
    if (sums[k].least_slack < kLeastSlack) resolved_ = k + 1;
  }
  // A minimum over noisy values is too low, so the search stops where the standard error of R is
  // both above 5% and 2.5 times that at the pilot's own best z.
  const auto variance = [&](Index k) {
    return sums[k].relative_variance(0) * pilot.traces(z[k]).inflation;
  };
  log_loss_.tail(z.size() - resolved_).minCoeff(&trusted_);
  trusted_ += resolved_;
  const double limit = std::max(0.05 * 0.05, 2.5 * 2.5 * variance(trusted_));
  while (trusted_ > resolved_ && variance(trusted_ - 1) <= limit) --trusted_;
}

double PilotScan::z_at(double place) const { return first_z_ * std::exp(place * kStep); }

double PilotScan::log_mse(double s, double place) const {
  const double divisor = 1 + s * std::expm1(interpolate(log_gain_, resolved_, place));
  return divisor > 0 ? interpolate(log_loss_, resolved_, place) - std::log(divisor) : kInfinity;
}

// Whether a z′ below the one that this place answers for changes nothing.
bool PilotScan::flat_below(double s, Index place) const {
  return (s <= 0 && place == 0) || pilot_.traces(z_at(place)).saturated;
}

Match PilotScan::best(double s) const {
  const Index last = log_loss_.size() - 1, lowest = s > 0 ? trusted_ : resolved_;
  // At a smaller size, z′ falls to 0 before z does.
  const auto room = [&](double at) { return 1 + s * pilot_.traces(z_at(at)).delta - kLeastShare; };
  double low = lowest;
  if (room(low) < 0) {
    if (room(last) <= 0) return beyond("this size is too small to forecast");
    low = linalg::find_root(room, {low, room(low)}, {1.0 * last, room(last)}, 1e-6);
  }
  const auto curve = [&](double place) { return std::min(log_mse(s, place), 1e4); };
  const auto at = [&](double place) {
    place = std::clamp<double>(place, low, last);
    return Point{place, curve(place)};
  };
  Point least = at(last);
  for (Index k = last - 1; k > low - 1; --k)
    if (const Point trial = at(k); trial.value < least.value) least = trial;
  least = linalg::minimise(curve, at(least.x - 1), least, at(least.x + 1), 1e-5);

  Match match{z_at(least.x), matching_z(s, z_at(least.x))};
  const double least_z = matching_z(s, z_at(lowest));
  // With unlimited data the best z is 0, whatever noise does to the curve.
  if ((s == 1 || match.z <= 1.05 * least_z) && !flat_below(s, lowest)) {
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
  const double top = std::max(z, z_at(log_loss_.size() - 1)), share = matching_z(s, top) / top;
  if (share <= 0) return beyond("this size is too small to forecast");
  const auto excess = [&](double log_z) {
    const double trial = std::exp(log_z);
    return 1 + s * pilot_.traces(trial).delta - std::min(z / trial, 1e300);
  };
  const double left = std::log(low) - 1e-9,
               right = std::log(top) + std::abs(std::log(share)) + 1e-9;
  return {std::exp(linalg::find_root(excess, {left, excess(left)}, {right, excess(right)}, 1e-12)),
          z};
}

}  // namespace rmtfast::sample
