#include "theory/spectrum/band_reader.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace rmtfast::theory {
namespace {

// A polynomial on [−1, 1], from its value at each node.
class Chebyshev {
 public:
  static constexpr int kNodes = 32;
  static double node(int i) { return -std::cos(kPi * (i + 0.5) / kNodes); }

  void add(int i, double value) {
    largest_ = std::max(largest_, std::abs(value));
    const double t = node(i);
    double before = t, term = 1;
    for (double& coefficient : coefficients_) {
      coefficient += value * term * (2.0 / kNodes);
      before = std::exchange(term, 2 * t * term - before);
    }
  }

  bool resolved() const {
    return std::all_of(coefficients_ + kNodes - 4, coefficients_ + kNodes,
                       [&](double c) { return std::abs(c) <= 1e-11 * largest_; });
  }

  // Clenshaw's recurrence.
  double operator()(double t) const {
    double sum = 0, later = 0;
    for (int j = kNodes - 1; j > 0; --j) {
      later = std::exchange(sum, coefficients_[j] + 2 * t * sum - later);
    }
    return coefficients_[0] / 2 + t * sum - later;
  }

  double integral() const {
    double sum = coefficients_[0];
    for (int j = 2; j < kNodes; j += 2) sum += 2 * coefficients_[j] / (1 - j * j);
    return sum;
  }

 private:
  double coefficients_[kNodes] = {}, largest_ = 0;
};

}  // namespace

double BandReader::angle(double x) const {
  return std::atan2(std::sqrt(x - band_.lower), std::sqrt(band_.upper - x));
}

double BandReader::position(double angle) const {
  return band_.lower + (band_.upper - band_.lower) * std::pow(std::sin(angle), 2);
}

double BandReader::stretch(double angle) const {
  return (band_.upper - band_.lower) * std::sin(2 * angle) / position(angle);
}

// Starts from the nearest point that is known.
const AxisPoint* BandReader::solve(double x) {
  if (last_ && last_->x == x) return &*last_;
  const std::vector<AxisPoint>& anchors = band_.anchors;
  const auto after = std::partition_point(anchors.begin(), anchors.end() - 1,
                                          [&](const AxisPoint& point) { return point.x < x; });
  const AxisPoint* nearest = &*after;
  for (const AxisPoint* other : {after == anchors.begin() ? nullptr : &after[-1],
                                 last_ && last_->inside ? &*std::as_const(last_) : nullptr}) {
    if (other && std::abs(other->x - x) < std::abs(nearest->x - x)) nearest = other;
  }
  last_ = axis_.find(x, nearest->predict(x));
  return last_ ? &*last_ : nullptr;
}

double BandReader::value(Quantity quantity, double x) {
  const bool counting = quantity == Quantity::count;
  if (band_.anchors.empty()) {
    const double density = (band_.count_above - band_.count_below) / (band_.upper - band_.lower);
    return counting ? band_.count_below + density * (x - band_.lower) : density * x;
  }
  if (band_.lower == 0 && x < bulk_.floor) {
    const double count = bulk_.floor_count * std::pow(x / bulk_.floor, bulk_.power);
    return counting ? bulk_.zeros + count : bulk_.power * count;
  }
  // At an edge the root is double and Newton's method slow, but the prediction is all but exact.
  AxisPoint predicted{x, {}, {}, true};
  const AxisPoint* point = &predicted;
  if (x - band_.lower < 1e-11 * x || band_.upper - x < 1e-11 * x) {
    const bool low = x - band_.lower < band_.upper - x;
    if (counting) return low ? band_.count_below : band_.count_above;
    predicted.delta = (low ? band_.anchors.front() : band_.anchors.back()).predict(x);
  } else if (!(point = solve(x))) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  return counting ? axis_.count(*point) : axis_.log_density(*point);
}

// An interpolant in the angle. It is kept if its last coefficients are negligible, and if it has
// the right mass: a narrow band of one class, hidden in another's, may fall between the nodes.
bool BandReader::interpolate(Quantity quantity, const double* x, Index size, double* out) {
  // The density itself, not x times it, must be accurate, and so must a small count.
  if (x[size - 1] > 100 * x[0]) return false;
  const double middle = (angle(x[0]) + angle(x[size - 1])) / 2, half = middle - angle(x[0]);
  if (!(half > 0)) return false;
  Chebyshev curve, growth;
  for (int i = 0; i < Chebyshev::kNodes; ++i) {
    const double at = middle + half * Chebyshev::node(i), sample = value(quantity, position(at));
    curve.add(i, sample);
    growth.add(i, sample * stretch(at) * half);
  }
  if (!curve.resolved()) return false;
  const double top = value(Quantity::count, x[size - 1]), mass = top - value(Quantity::count, x[0]);
  const double seen = quantity == Quantity::count ? curve(1) - curve(-1) : growth.integral();
  if (!(std::abs(seen - mass) <= 1e-7 * (1 + mass))) return false;
  for (Index i = 0; i < size; ++i) out[i] = std::max(0.0, curve((angle(x[i]) - middle) / half));
  return true;
}

void BandReader::read(Quantity quantity, const double* x, Index size, double* out) {
  if (size < 2 * Chebyshev::kNodes) {
    for (Index i = 0; i < size; ++i) out[i] = value(quantity, x[i]);
  } else if (!interpolate(quantity, x, size, out)) {
    read(quantity, x, size / 2, out);
    read(quantity, x + size / 2, size - size / 2, out + size / 2);
  }
}

// Newton's method in the angle, kept within a bracket.
double BandReader::locate(double count) {
  if (count <= band_.count_below) return band_.lower;
  if (count >= band_.count_above) return band_.upper;
  double low = 0, high = kPi / 2;
  double now = last_ ? angle(std::clamp(last_->x, band_.lower, band_.upper)) : kPi / 4;
  for (int steps = 0; steps < 200; ++steps) {
    const double x = position(now), excess = value(Quantity::count, x) - count;
    if (std::isnan(excess)) return excess;
    (excess > 0 ? high : low) = now;
    const double next = now - excess / (value(Quantity::log_density, x) * stretch(now));
    if (std::abs(next - now) <= 1e-8 * std::min(now, kPi / 2 - now)) return position(next);
    now = next > low && next < high ? next : (low + high) / 2;
    if (high - low <= 1e-14 * high) break;
  }
  return position(now);
}

}  // namespace rmtfast::theory
