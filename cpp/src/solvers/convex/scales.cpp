#include "solvers/convex/scales.hpp"

#include "base/checks.hpp"
#include "data/squares.hpp"
#include "linalg/lapack.hpp"
#include "solvers/ridge/curve.hpp"

namespace rmtfast::convex {
namespace {

constexpr double kPerDecade = 3, kMostPoints = 40;
// How far the grid may widen at either end.
constexpr double kWidest = 1e10;

// The loss can rise, or lie flat, for decades before a small scale of X comes into play. The first
// Newton step is a ridge fit to the slopes, so ridge's GCV can scout for that scale.
double least_useful_scale(sample::TrainingSet slopes) {
  const double size = slopes.Y.cwiseAbs().maxCoeff();
  if (!std::isnormal(size)) return HUGE_VAL;
  slopes.Y /= size;
  const sample::SharedSystem system = sample::survey(sample::RidgeSolver(std::move(slopes)));
  const sample::Reduction& r = *system->reduction;
  // Below the least eigenvalue there is no new scale.
  for (const double eigenvalue : linalg::tridiagonal_eigenvalues(r.T.diagonal, r.T.off_diagonal)) {
    if (eigenvalue > 10 * r.resolution()) return std::max(eigenvalue, sample::scouted_z(*system));
  }
  return HUGE_VAL;
}

}  // namespace

double variance_quantile(const Vector& variances, double share) {
  std::vector<double> varying;
  for (const double variance : variances)
    if (variance > kLeastSquare) varying.push_back(variance);
  if (varying.empty()) return 1;
  const auto place = varying.begin() + Index(share * varying.size());
  std::nth_element(varying.begin(), place, varying.end());
  return *place;
}

void require_room(const sample::TrainingSet& set) {
  const Index order = set.order();
  require_memory((set.is_wide() ? 16.0 : 8.0) * order * order,
                 join("a ", order, " x ", order, " Hessian"));
}

void require_room_to_scout(const sample::TrainingSet& set) {
  sample::require_workspace(set, sample::gains_from_floats(set.X));
}

// From where the penalty outweighs the whole Hessian of the constant fit, down to where it is a
// thousandth of that along a column of small variance, and by whole decades beyond.
search::Range default_range(sample::TrainingSet slopes, const Vector& variances, double total,
                            double curvature) {
  const double quartile = variance_quantile(variances, 0.25),
               high = curvature * std::max(total, quartile);
  const double beyond = std::log10(quartile / least_useful_scale(std::move(slopes))) - 1;
  const double low = curvature * quartile * std::pow(10.0, -3 - std::ceil(std::max(0.0, beyond)));
  const double decades = std::log10(high) - std::log10(low);
  const double steps = std::min(kMostPoints - 1, std::round(kPerDecade * decades));
  return {low, high, steps / decades, low / kWidest, high * kWidest};
}

}  // namespace rmtfast::convex
