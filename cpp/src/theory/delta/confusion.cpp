// The nearest target maximises a linear function of the score, so along a ray from the mean the
// winner changes at a few radii, and the radius of a Gaussian has a χ law. Each ray is integrated
// exactly, which reaches far into the tails; only the directions are sampled.
#include "rmtfast/confusion.hpp"

#include <numeric>

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "base/parallel.hpp"
#include "base/random.hpp"
#include "linalg/lapack.hpp"

namespace rmtfast {
namespace {

constexpr Index kDirections = 16384;

// P(‖g‖ > radius) for a standard normal g in `rank` dimensions.
double chi_tail(Index rank, double radius) {
  const double half = radius * radius / 2;
  if (!(half < 700)) return 0;
  const bool odd = rank % 2 == 1;
  double tail = odd ? 2 * normal_cdf(-radius) : 0;
  double term = std::exp(-half) * (odd ? radius * std::sqrt(2 / kPi) : 1);
  for (Index m = odd ? 3 : 2; m <= rank; m += 2) {
    tail += term;
    term *= 2 * half / static_cast<double>(m);
  }
  return tail;
}

// One coordinate of a Halton sequence in (0, 1), with a random permutation for each digit.
Vector scrambled_halton(Index base, Random& random) {
  Vector values = Vector::Zero(kDirections);
  std::vector<Index> digits(base);
  std::iota(digits.begin(), digits.end(), 0);
  Index period = 1;
  for (; period < kDirections; period *= base) {
    for (Index i = base - 1; i > 0; --i) std::swap(digits[i], digits[random.index(i + 1)]);
    for (Index i = 0; i < kDirections; ++i) {
      values[i] += static_cast<double>(digits[i / period % base]) / (period * base);
    }
  }
  return values.array() + random.uniform() / period;
}

// Standard normal columns, by Box–Muller. Rays are followed both ways, so the first angle needs
// only half a turn.
Matrix quasi_normals(Index rank, std::uint64_t seed) {
  Random random(seed);
  Index prime = 1;
  const auto next_coordinate = [&] {
    for (Index divisor = 1; divisor * divisor <= prime; ++divisor) {
      if (divisor == 1 || prime % divisor == 0) ++prime, divisor = 1;
    }
    return scrambled_halton(prime, random);
  };
  Matrix points(rank, kDirections);
  for (Index row = 0; row < rank; row += 2) {
    const Vector turns = next_coordinate(), quantiles = next_coordinate();
    for (Index i = 0; i < kDirections; ++i) {
      const double radius = std::sqrt(-2 * std::log(quantiles[i]));
      const double angle = (row == 0 ? kPi : 2 * kPi) * turns[i];
      points(row, i) = radius * std::cos(angle);
      if (row + 1 < rank) points(row + 1, i) = radius * std::sin(angle);
    }
  }
  return points;
}

// Adds to `mass` the probability of each winner of the lines levels + radius·scale·slopes.
void follow_ray(const Vector& levels, Index winner, const double* slopes, double scale, Index rank,
                Vector& mass) {
  double beyond = 1;
  while (beyond > 0) {
    Index next = winner;
    double lead = 1, gain = 0;  // The next change is at the radius lead/gain.
    for (Index a = 0; a < levels.size(); ++a) {
      const double behind = levels[winner] - levels[a],
                   faster = scale * (slopes[a] - slopes[winner]);
      if (faster > 0 && behind * gain < lead * faster) next = a, lead = behind, gain = faster;
    }
    const double tail =
        next == winner ? 0 : std::min(beyond, chi_tail(rank, std::max(0.0, lead / gain)));
    mass[winner] += beyond - tail;
    beyond = tail;
    winner = next;
  }
}

// The chance that each entry of levels + loadings·g is the largest.
Vector winning_chances(const Vector& levels, const Matrix& loadings, const Matrix& normals) {
  Index leader = 0;
  levels.maxCoeff(&leader);
  Vector mass = Vector::Zero(levels.size());
  const Index rank = loadings.cols();
  if (rank == 0) return Vector::Unit(levels.size(), leader);
  if (rank == 1) {
    for (const double sign : {1, -1}) follow_ray(levels, leader, loadings.data(), sign, 1, mass);
    return mass / 2;
  }
  Vector slopes(levels.size());
  for (Index i = 0; i < kDirections; ++i) {
    const auto direction = normals.col(i).head(rank);
    slopes.noalias() = loadings.lazyProduct(direction);
    const double scale = 1 / direction.norm();
    for (const double sign : {1, -1})
      follow_ray(levels, leader, slopes.data(), sign * scale, rank, mass);
  }
  return mass / (2 * kDirections);
}

}  // namespace

Matrix gaussian_confusion(MatrixRef means, MatrixRef covariances, MatrixRef targets,
                          std::uint64_t seed) {
  const Index laws = means.rows(), k = targets.rows(), d = targets.cols();
  require(targets.size() > 0 && means.cols() == d,
          "targets must have a row for each class and the ", means.cols(),
          " columns of means, but is ", k, "×", d);
  require(covariances.rows() == laws * d && covariances.cols() == d, "covariances must stack ",
          laws, " matrices of ", d, "×", d, ", but is ", covariances.rows(), "×",
          covariances.cols());
  require_finite("means", means);
  require_finite("covariances", covariances);
  require_finite("targets", targets);

  // The nearest target maximises (y_a − y_0)ᵀs − offset_a. A repeated target never wins.
  const Matrix Y = targets.eigen();
  Matrix contrasts = Y.rowwise() - Y.row(0);
  if (const double size = contrasts.cwiseAbs().maxCoeff(); size > 0) contrasts /= size;
  Vector offsets(k);
  for (Index a = 0; a < k; ++a) {
    offsets[a] = contrasts.row(a).dot(Y.row(a) + Y.row(0)) / 2;
    for (Index b = 0; b < a; ++b) {
      if (Y.row(a) == Y.row(b)) offsets[a] = kInfinity;
    }
  }
  const Matrix levels = linalg::product(contrasts, means.transpose()).colwise() - offsets;

  std::vector<Matrix> loadings;
  Index rank = 0;
  for (Index l = 0; l < laws; ++l) {
    const MatrixRef V = covariances.middleRows(l * d, d);
    loadings.push_back(d < k ? linalg::product(contrasts, linalg::semidefinite_factor(V.eigen()))
                             : linalg::semidefinite_factor(linalg::product(
                                   contrasts, linalg::product(V, contrasts.transpose()))));
    rank = std::max(rank, loadings.back().cols());
  }
  const Matrix normals = rank > 1 ? quasi_normals(rank, seed) : Matrix();
  Matrix confusion(laws, k);
  parallel_for(laws, rank > 1 ? 1 : 4096, [&](Index begin, Index end) {
    for (Index l = begin; l < end; ++l) {
      confusion.row(l) = winning_chances(levels.col(l), loadings[l], normals);
    }
  });
  return confusion;
}

}  // namespace rmtfast
