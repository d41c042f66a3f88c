#include "solvers/softmax/curvature.hpp"

#include <algorithm>
#include <utility>

#include "solvers/softmax/link.hpp"

namespace rmtfast::softmax {
namespace {

// The ascending rows whose size exceeds `least`, or the `most` largest of them.
IndexVector largest_rows(const Vector& sizes, double least, Index most) {
  std::vector<Index> rows;
  for (Index i = 0; i < sizes.size(); ++i)
    if (sizes[i] > least) rows.push_back(i);
  if (Index(rows.size()) > most) {
    std::nth_element(rows.begin(), rows.begin() + most, rows.end(),
                     [&](Index a, Index b) { return sizes[a] > sizes[b]; });
    rows.resize(most);
    std::sort(rows.begin(), rows.end());
  }
  return Eigen::Map<const IndexVector>(rows.data(), rows.size());
}

double median(Vector values) {
  if (values.size() == 0) return 0;
  const auto middle = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// A row stiffens the block by only mass/(1 + mass·q), where q is a row's xᵀA⁻¹x: this is the
// deterministic equivalent of Louart and Couillet. The level gives the light rows the same sum.
double equivalent_level(const Vector& masses, const Vector& light, const Vector& shares,
                        const Curvature::MeanForm& mean_form) {
  constexpr int kMostSteps = 10;
  double q = 0;
  Vector stiffness = masses;
  for (int step = 0; step < kMostSteps; ++step) {
    const double last = std::exchange(q, mean_form(stiffness.sum()));
    if (q <= 1.02 * last) break;
    stiffness = masses.array() / (1 + q * masses.array());
  }
  const double total = light.dot(stiffness);
  return total / light.dot(shares) / std::max(1 - q * total / light.sum(), 0.1);
}

}  // namespace

// A class's own rows and as many rivals; and more where rows are few beside the features, as each
// then holds a direction of its own, for which no mean can stand in.
Index most_heavy_rows(const Problem& problem) {
  constexpr Index kPerRow = 2, kPerFeature = 8, kLeast = 32;
  const Index n = problem.rows(), d = problem.features.size();
  return std::min(n, std::max(kLeast, (kPerRow * n + kPerFeature * d) / problem.classes));
}

Curvature::Curvature(const Problem& problem, const Vector& weights, const float* residuals,
                     bool exact, const MeanForm& mean_form)
    : shares(problem.shares), slopes(weights.size()) {
  // A heavy row's slope is at least this share of the mean.
  constexpr double kLeastSlope = 0.3;
  // Floors that keep Woodbury's identity clear of cancellation: of the level, beside the mean
  // curvature; and of an excess, beside the level and beside the row's slope.
  constexpr double kLeastLevel = 1e-3, kOfLevel = 0.25, kOfSlope = 0.01;
  Vector masses(weights.size());
  for (Index i = 0; i < masses.size(); ++i) {
    slopes[i] = weights[i] * residuals[i];
    masses[i] = weights[i] * curvature_of(residuals[i]);
  }
  const Vector sizes = slopes.cwiseAbs();
  heavy = exact ? largest_rows(sizes, 0, sizes.size())
                : largest_rows(sizes, kLeastSlope * sizes.mean(), most_heavy_rows(problem));
  excess = masses(heavy);
  if (exact) return;
  Vector light = Vector::Ones(masses.size());
  light(heavy).setZero();
  level = std::max(light.any() ? equivalent_level(masses, light, shares, mean_form) : 0,
                   kLeastLevel * sizes.sum());
  // The level gives back what its floor adds, or with no signal the intercept's shift would be
  // short.
  double added = 0;
  for (Index j = 0; j < heavy.size(); ++j) {
    const double shared = level * shares[heavy[j]], own = excess[j] - shared;
    excess[j] = std::max({own, kOfLevel * shared, kOfSlope * sizes[heavy[j]]});
    added += std::min(excess[j] - own, 2 * kOfLevel * shared);
  }
  level -= added;
}

// A row is taken out with the weight that A_c gave it, so that its leverage is below 1. Light rows
// barely move, and take the median κ of the others.
void Curvature::fill_shifts(const Vector& forms, const Vector& slacks, double rounding,
                            double* shifts) const {
  Vector kappas(heavy.size());
  for (Index j = 0; j < heavy.size(); ++j)
    kappas[j] = forms[j] / std::max(slacks[j] - level * shares[heavy[j]] * forms[j], rounding);
  Eigen::Map<Vector>(shifts, slopes.size()) = median(kappas) * slopes;
  for (Index j = 0; j < heavy.size(); ++j) shifts[heavy[j]] = kappas[j] * slopes[heavy[j]];
}

}  // namespace rmtfast::softmax
