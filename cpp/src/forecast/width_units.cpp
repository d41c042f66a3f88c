#include "forecast/width_units.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/constants.hpp"
#include "base/random.hpp"
#include "linalg/blas.hpp"
#include "linalg/lapack.hpp"

namespace rmtfast::sample {
namespace {

constexpr double kBandRatio = 1.5;      // Of a band's largest eigenvalue to its least.
constexpr Index kMostBandOutputs = 16;  // More outputs are mixed at random into this many.
// The number of batches grows with the relative variance of the units' energies. With few rows, the
// sample's own noise would hide the gain.
constexpr double kBatchesPerVariance = 16;
constexpr Index kMostBatches = 8, kRowsPerBatch = 100;
constexpr int kMostBalanceSteps = 200;
constexpr double kBalanceTolerance = 1e-6;
constexpr std::uint64_t kMixingStream = 2;
constexpr const char* kUnsolvedUnits = "the equation for the layer's units could not be solved";

// lower(Σ_m weights_m B_m B_mᵀ), where each B_m is an equal run of B's columns.
Matrix gram_of_units(const Matrix& B, const Vector& weights) {
  const Index run = B.cols() / weights.size();
  Matrix scaled = B, gram = Matrix::Zero(B.rows(), B.rows());
  for (Index m = 0; m < weights.size(); ++m)
    scaled.middleCols(m * run, run) *= std::sqrt(weights[m]);
  linalg::syrk(1, scaled, 0, gram);
  return gram;
}

Vector applied(MatrixRef A, const Vector& x) { return linalg::product(A, x); }

// ω and −dω/dt in (W7), for a layer that has the share π of the units that there are.
std::pair<Vector, Vector> unit_weights(const Eigen::ArrayXd& t, double pi) {
  const Eigen::ArrayXd root = ((1 - t).square() + 4 * (1 - pi) * t).sqrt();
  const Eigen::ArrayXd omega = 2 / (1 + t + root);
  return {omega, omega * (1 - pi * omega) / root};
}

}  // namespace

// The solution of (W7), with the eigenvalues s in units of the ridge λ.
struct UnlikeUnits::Balance {
  Vector shrinkage;      // λ/(s·x + λ) for each band, where x is its mean ω.
  Vector omega, slopes;  // ω and λ·dω/dλ, for each unit.
};

UnlikeUnits::UnlikeUnits(const Pilot& pilot, const ProbeSource& source, std::uint64_t seed)
    : UnlikeUnits(pilot, kInfinity, source.draw(0), &source, seed) {}

UnlikeUnits::UnlikeUnits(const Pilot& pilot, ProbeBatch columns, std::uint64_t seed)
    : UnlikeUnits(pilot, pilot.set().X.cols(), std::move(columns), nullptr, seed) {}

UnlikeUnits::UnlikeUnits(const Pilot& pilot, double pilot_width, ProbeBatch first_batch,
                         const ProbeSource* more, std::uint64_t seed)
    : pilot_(pilot), pilot_width_(pilot_width), seed_(seed), first_batch_(std::move(first_batch)) {
  Matrix targets = pilot.targets();
  if (targets.cols() > kMostBandOutputs) {
    const Matrix mixing = Random(seed, kMixingStream).normal(targets.cols(), kMostBandOutputs);
    targets = linalg::product(targets, mixing);
  }
  find_bands();
  if (bands_.empty()) return;
  append(first_batch_, targets);
  const Index batches = more ? batches_needed() : 1;
  for (Index batch = 1; batch < batches; ++batch) append(more->draw(batch), targets);
  standardise();
  const Index count = counts_.size();
  alike_ = {Vector::Ones(1), Matrix::Ones(count, 1), Matrix::Identity(count, count)};
}

void UnlikeUnits::find_bands() {
  const Vector& s = pilot_.eigenvalues();
  for (Index j = 0; j < s.size(); ++j) {
    if (s[j] == 0) continue;
    if (bands_.empty() || s[j] > kBandRatio * s[bands_.back().first]) bands_.push_back({j, 0});
    ++bands_.back().count;
  }
  counts_ = eigenvalues_ = target_norms_ = Vector::Zero(bands_.size());
  for (Index b = 0; b < counts_.size(); ++b) {
    const auto [first, count] = bands_[b];
    counts_[b] = count;
    eigenvalues_[b] = s.segment(first, count).mean();
    target_norms_[b] = pilot_.targets().middleRows(first, count).norm();
  }
  // The kernel of features is their Gram matrix for each unit.
  if (std::isfinite(pilot_width_)) eigenvalues_ /= pilot_width_;
  const TrainingSet& set = pilot_.set();
  Matrix Y = set.Y / pilot_.unit();
  if (set.intercept) Y.rowwise() -= Y.colwise().mean().eval();
  unfitted_ = pilot_.rows() - set.intercept - counts_.sum();
  if (unfitted_ > 0)
    unfitted_squares_ = std::max(0.0, Y.squaredNorm() - target_norms_.squaredNorm());
}

void UnlikeUnits::append(const ProbeBatch& batch, const Matrix& targets) {
  const Index before = probes_.weights.size(), added = batch.weights.size(), d = targets.cols();
  probes_.weights.conservativeResize(before + added);
  probes_.weights.tail(added) = batch.weights;
  probes_.energies.conservativeResize(counts_.size(), before + added);
  probes_.overlaps.conservativeResize(counts_.size(), (before + added) * d);
  for (Index b = 0; b < counts_.size(); ++b) {
    const auto [first, count] = bands_[b];
    const Vector scales = pilot_.eigenvalues().segment(first, count).array().rsqrt();
    const Matrix xi = scales.asDiagonal() * batch.coordinates.middleRows(first, count);
    const Matrix overlaps =
        linalg::product(MatrixRef(targets).middleRows(first, count).transpose(), xi);
    for (Index m = 0; m < added; ++m) probes_.energies(b, before + m) = xi.col(m).squaredNorm();
    for (Index k = 0; k < added * d; ++k) probes_.overlaps(b, before * d + k) = overlaps.data()[k];
  }
}

Index UnlikeUnits::batches_needed() const {
  const Vector energies = probes_.energies.colwise().sum();
  const double mean = probes_.weights.dot(energies);
  if (mean == 0) return 1;
  const double variance = probes_.weights.dot((energies / mean).cwiseAbs2()) - 1;
  const Index most = std::clamp<Index>(pilot_.rows() / kRowsPerBatch, 1, kMostBatches);
  return std::min(most, 1 + static_cast<Index>(kBatchesPerVariance * variance));
}

// E ξξᵀ = I is known. Imposing it leaves the probes only ω's variation to estimate.
void UnlikeUnits::standardise() {
  probes_.weights /= probes_.weights.sum();
  const Vector means = applied(probes_.energies, probes_.weights);
  for (Index b = 0; b < means.size(); ++b) {
    if (means[b] > 0) {
      probes_.energies.row(b) /= means[b];
    } else {
      probes_.energies.row(b).setOnes();
    }
    if (const double norm = probes_.overlaps.row(b).norm(); norm > 0)
      probes_.overlaps.row(b) /= norm;
  }
  Matrix V = gram_of_units(probes_.overlaps, probes_.weights);
  Vector roots = linalg::symmetric_eigen(V, true);
  const double least = 1e-12 * roots.maxCoeff();
  for (double& value : roots) value = value > least ? 1 / std::sqrt(value) : 0;
  const Matrix scaled = V * roots.asDiagonal();
  probes_.overlaps = linalg::product(linalg::product(scaled, V.transpose()), probes_.overlaps);
}

// x = Φ(x), where Φ is increasing and concave, so Newton's steps descend to it from x = 1.
UnlikeUnits::Balance UnlikeUnits::balance(const BandedUnits& units, double width,
                                          double layer_z) const {
  const Matrix& C = units.energies;
  const Eigen::ArrayXd s = eigenvalues_ * (width / layer_z), load = counts_.array() * s / width;
  Eigen::ArrayXd x = Eigen::ArrayXd::Ones(s.size());
  for (int step = 0; step < kMostBalanceSteps; ++step) {
    // t = Cᵀ(load·m) for each unit, and dt/dx = −Cᵀ(load·m²·s).
    const Eigen::ArrayXd m = 1 / (s * x + 1), load_m2 = load * m * m;
    const auto [omega, falls] =
        unit_weights(applied(C.transpose(), load * m), width / pilot_width_);
    Matrix P = gram_of_units(C, units.weights.cwiseProduct(falls));
    linalg::mirror_lower(P);
    // I − Φ′, and its solves for the step and for λ·dx/dλ.
    Matrix J = P * (-load_m2 * s).matrix().asDiagonal(), solves(s.size(), 2);
    J.diagonal().array() += 1;
    solves.col(0) = applied(C, units.weights.cwiseProduct(omega)) - x.matrix();
    solves.col(1) = applied(P, load_m2);
    if (!linalg::solve(std::move(J), solves)) break;
    if ((solves.col(0).array().abs() <= kBalanceTolerance * x).all()) {
      const Vector t_falls = applied(C.transpose(), load_m2 * (1 + s * solves.col(1).array()));
      return {m, omega, t_falls.cwiseProduct(falls)};
    }
    x += solves.col(0).array();
  }
  throw std::runtime_error(kUnsolvedUnits);
}

// (W8), but for a constant factor. M = λG is solved for on the span of the bands' targets.
double UnlikeUnits::gcv(const BandedUnits& units, double width, double layer_z) const {
  const Balance balanced = balance(units, width, layer_z);
  const Vector roots = (eigenvalues_ * (width / layer_z)).cwiseSqrt();
  Matrix kernel = gram_of_units(units.overlaps, units.weights.cwiseProduct(balanced.omega));
  kernel = roots.asDiagonal() * kernel * roots.asDiagonal();
  kernel.diagonal().array() += 1;
  if (!linalg::cholesky(kernel)) throw std::runtime_error(kUnsolvedUnits);
  Vector residuals = target_norms_;
  linalg::cholesky_solve(kernel, residuals);

  const Vector along = applied(units.overlaps.transpose(), roots.cwiseProduct(residuals));
  const Index run = along.size() / units.weights.size();
  double squares = residuals.squaredNorm() + unfitted_squares_;
  for (Index m = 0; m < units.weights.size(); ++m)
    squares += units.weights[m] * balanced.slopes[m] * along.segment(m * run, run).squaredNorm();
  return squares / std::pow(unfitted_ + counts_.dot(balanced.shrinkage), 2);
}

double UnlikeUnits::mse_factor(double width, double layer_z) const {
  if (bands_.empty()) return 1;
  const double alike = gcv(alike_, width, layer_z);
  return alike > 0 ? gcv(probes_, width, layer_z) / alike : 1;
}

// (W9): a wild bootstrap over the units of the first batch.
Matrix UnlikeUnits::noise(double width, double layer_z, double pilot_z, Index draws) const {
  const Index d = pilot_.targets().cols(), units = first_batch_.weights.size();
  if (bands_.empty()) return Matrix::Zero(pilot_.directions(), draws * d);
  const Vector omega = balance(probes_, width, layer_z).omega;
  const Vector resolvent =
      pilot_z / (pilot_.eigenvalues().array() + pilot_z) / std::sqrt(pilot_.spectrum().upper);
  const Matrix resolved = resolvent.asDiagonal() * first_batch_.coordinates;  // ∝ Gx
  const Matrix coefficients = linalg::product(resolved.transpose(), pilot_.targets());
  Random random(seed_);
  Matrix signed_coefficients(units, draws * d);
  for (Index draw = 0; draw < draws; ++draw) {
    for (Index m = 0; m < units; ++m) {
      const double factor = random.normal() * std::sqrt(first_batch_.weights[m]) * omega[m];
      for (Index c = 0; c < d; ++c)
        signed_coefficients(m, draw * d + c) = factor * coefficients(m, c);
    }
  }
  Matrix Z = linalg::product(resolved, signed_coefficients);
  if (const double norm = Z.norm(); norm > 0) Z *= std::sqrt(draws) / norm;
  return Z;
}

}  // namespace rmtfast::sample
