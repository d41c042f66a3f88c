#include "forecast/width_probes.hpp"

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "data/design.hpp"
#include "linalg/blas.hpp"
#include "linalg/lapack.hpp"
#include "rmtfast/features.hpp"

namespace rmtfast::sample {
namespace {

// Those before it belong to Layer::random and to the noise.
constexpr std::uint64_t kFirstProbeStream = 3;
constexpr Index kMostPilotUnits = 512;

struct Radius {
  double value, log_weight;
};

// Units differ most in the norm r of their Gaussian weights, and rare large ones count for much.
// So ln r takes the quantile u of a logistic law that is wider than its own, and each unit is
// weighted by the ratio of the densities. ln r has a standard deviation near 1/√(2·dimension).
Radius radius_at(double u, double dimension) {
  constexpr double kShift = 0.3, kScale = 0.65;
  const double t = (kShift + kScale * std::log(u / (1 - u))) / std::sqrt(2 * dimension);
  return {std::sqrt(dimension) * std::exp(t),
          dimension * (t - std::expm1(2 * t) / 2) - std::log(u * (1 - u))};
}

}  // namespace

ProbeSource::ProbeSource(const Pilot& pilot, const RandomLayerOptions& layer, const Data& inputs,
                         std::uint64_t seed)
    : pilot_(pilot), layer_(layer), inputs_(inputs), seed_(seed) {
  if (inputs.cols() <= inputs.rows()) return;
  // At most n inputs give the units' arguments the same law: a factor of their covariance.
  RandomLayerOptions linear = layer;
  linear.activation = Activation::identity;
  Matrix factor = linalg::semidefinite_factor(layer_kernel(linear, inputs));
  if (factor.cols() == 0) factor.setZero(inputs.rows(), 1);
  inputs_ = Data::owning(std::move(factor));
  layer_.scale = std::sqrt(static_cast<double>(inputs_.cols()));
  layer_.bias_scale = 0;
}

ProbeBatch ProbeSource::draw(Index batch) const {
  const Index q = inputs_.cols(), dimension = q + (layer_.bias_scale > 0);
  Random random(seed_, kFirstProbeStream + batch);
  Matrix W(kUnits, q);
  Vector bias = Vector::Zero(kUnits), weights(kUnits);
  for (Index m = 0; m < kUnits; ++m) {
    const Radius radius = radius_at((m + 0.5) / kUnits, dimension);
    Vector unit = random.normal(dimension, 1);
    unit *= radius.value / unit.norm();
    W.row(m) = layer_.scale / std::sqrt(static_cast<double>(q)) * unit.head(q);
    if (dimension > q) bias[m] = layer_.bias_scale * unit[q];
    weights[m] = std::exp(radius.log_weight);
  }

  const Design X{features(Layer(std::move(W), std::move(bias), layer_.activation), inputs_)};
  ProbeBatch probes{Matrix::Zero(pilot_.directions(), kUnits), weights / weights.sum()};
  Panel<double> block;
  const Vector any_z = Vector::Constant(1, pilot_.spectrum().upper);
  pilot_.sweep("Trying the layer in parts", any_z, [&](const PilotPanel& panel) {
    linalg::gemm(1, panel.U.transpose(), X.read_rows(panel.first, panel.U.rows(), block), 1,
                 probes.coordinates);
  });
  return probes;
}

PilotUnits::PilotUnits(const Pilot& pilot)
    : pilot_(pilot),
      coordinates_(
          Matrix::Zero(pilot.directions(), std::min(pilot.set().X.cols(), kMostPilotUnits))) {}

void PilotUnits::add(const PilotPanel& panel) {
  const Design X{pilot_.set().X};
  Panel<double> storage;
  const View<double> block = storage.shape(panel.U.rows(), coordinates_.cols(), X.row_major());
  X.read(panel.first, 0, block);
  linalg::gemm(1, panel.U.transpose(), block, 1, coordinates_);
}

ProbeBatch PilotUnits::as_probes() const {
  return {coordinates_, Vector::Constant(coordinates_.cols(), 1.0 / coordinates_.cols())};
}

double PilotUnits::unlikeness(double z) const {
  const auto s = pilot_.eigenvalues().array();
  const Vector kept = s / (s + z), resolvent = (s > 0).select(1 / (s + z), 0) / pilot_.rows();
  Vector q(coordinates_.cols());
  for (Index m = 0; m < q.size(); ++m) {
    const double leverage = resolvent.dot(coordinates_.col(m).cwiseAbs2());
    q[m] = leverage / std::max(1 - leverage, 1e-12);
  }
  if (!(q.mean() > 0)) return 0;
  const double variance = (q / q.mean()).squaredNorm() / q.size() - 1;
  return variance - 2 * (kept / kept.sum()).squaredNorm();
}

}  // namespace rmtfast::sample
