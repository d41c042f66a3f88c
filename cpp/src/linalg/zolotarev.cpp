// Interpolating 1/(λ + z) at λ_1 … λ_r with poles −z_1 … −z_r leaves the relative error R(λ)/R(−z),
// where R(x) = Π (x − λ_j)/(x + z_j). Making that small is Zolotarev's third problem: a Möbius map
// takes the two intervals to ±[l, 1], where the best nodes are values of Jacobi's dn.
#include "linalg/zolotarev.hpp"

#include <cmath>

#include "base/constants.hpp"

namespace rmtfast::linalg {
namespace {

double arithmetic_geometric_mean(double a, double b) {
  while (a - b > 1e-15 * a) {
    const double mean = (a + b) / 2;
    b = std::sqrt(a * b);
    a = mean;
  }
  return a;
}

// (x − l)/(1 − x) at the fewest nodes x in [l, 1] that reach the tolerance.
Vector zolotarev_odds(double l, double tolerance) {
  const double height = arithmetic_geometric_mean(1, std::sqrt((1 - l) * (1 + l)));
  const double mu = kPi / 2 * height / arithmetic_geometric_mean(1, l);
  // The error is at most 4·exp(−π²r/μ).
  Vector odds(static_cast<Index>(std::ceil(std::log(4 / tolerance) * mu / (kPi * kPi))));
  const int images = 1 + static_cast<int>(20 / mu);
  for (Index j = 0; j < odds.size(); ++j) {
    double dn = 0;
    for (int n = -images; n <= images; ++n) {
      dn += height / std::cosh(mu * ((j + 0.5) / odds.size() - 2 * n));
    }
    odds[j] = (dn - l) / (1 - dn);
  }
  return odds;
}

// The points x of an interval with (x − lower)/(upper − x) = odds.
Vector divide(Interval interval, const Vector& odds) {
  return interval.lower / (1 + odds.array()) + interval.upper * (odds.array() / (1 + odds.array()));
}

}  // namespace

Skeleton skeleton(const Vector& z, Interval spectrum, double tolerance) {
  const Index m = z.size();
  const auto every_z = [&] { return Skeleton{z, Matrix::Identity(m, m)}; };
  if (m <= 2) return every_z();
  // Both intervals are widened, so that no two nodes coincide.
  const double c = 0.995 * z.minCoeff(), d = 1.005 * z.maxCoeff();
  const double a = 0.995 * spectrum.lower, b = 1.005 * spectrum.upper;
  const double excess = std::max(1e-12, (b - a) / (c + a) * ((d - c) / (d + b)));
  const double l = std::pow(std::sqrt(1 + excess) + std::sqrt(excess), -2);
  if (!(l > 0) || c < 1e-280 || d > 1e280) return every_z();
  const Vector odds = zolotarev_odds(l, tolerance) * ((1 + l) / (2 * l));
  const Index r = odds.size();
  if (r >= m) return every_z();

  const Vector nodes = divide({c, d}, odds * ((a + c) / (a + d)));
  const Vector lambda = divide({a, b}, odds * ((a + c) / (b + c)));
  // weights(j, z) = (z_j + λ_j)/(z + λ_j) · Π_{i≠j} t_i(z)/t_i(z_j), t_i(z) = (z − z_i)/(z + λ_i).
  const auto t = [&](Index i, double x) {
    return (x - nodes[i]) / d * ((d + lambda[i]) / (x + lambda[i]));
  };
  Matrix weights(m, r);
  for (Index j = 0; j < r; ++j) weights.col(j) = (nodes[j] + lambda[j]) / (z.array() + lambda[j]);
  Vector factor(m);
  for (Index i = 0; i < r; ++i) {
    for (Index k = 0; k < m; ++k) factor[k] = t(i, z[k]);
    for (Index j = 0; j < r; ++j) {
      if (j != i) weights.col(j).array() *= factor.array() * (1 / t(i, nodes[j]));
    }
  }
  if (!weights.allFinite()) return every_z();
  return {nodes, weights.transpose()};
}

}  // namespace rmtfast::linalg
