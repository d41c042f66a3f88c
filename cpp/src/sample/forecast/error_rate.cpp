// The error rate at another size, equation (19).
#include "sample/forecast/error_rate.hpp"

#include <random>

#include "linalg/blas.hpp"

namespace rmtfast::sample {

using namespace linalg;

Signs::Signs(const Pilot& pilot, std::uint64_t seed)
    : labels(labels_of(pilot.set().Y)),
      bits(pilot.rows()),
      draws(noise_draws(pilot.rows(), pilot.set().Y.cols())) {
  std::mt19937_64 engine(seed);
  for (std::uint64_t& word : bits) word = engine();
}

WildBootstrap::WildBootstrap(const Pilot& pilot, const Signs& signs, double z)
    : signs_(signs),
      kernel_(pilot.kernel(z)),
      projected_(Matrix::Zero(pilot.directions(), pilot.set().Y.cols() * signs.draws)) {}

Matrix WildBootstrap::signed_residuals(const PilotPanel& panel) const {
  const Index rows = panel.residuals.rows(), d = panel.residuals.cols();
  Matrix values(rows, d * signs_.draws);
  Vector g(rows);
  for (Index draw = 0; draw < signs_.draws; ++draw) {
    for (Index i = 0; i < rows; ++i) g[i] = 1 - 2.0 * (signs_.bits[panel.first + i] >> draw & 1);
    for (Index c = 0; c < d; ++c)
      for (Index i = 0; i < rows; ++i) values(i, draw * d + c) = g[i] * panel.residuals(i, c);
  }
  return values;
}

void WildBootstrap::gather(const PilotPanel& panel) {
  projected_ += kernel_.asDiagonal() * product(panel.U.transpose(), signed_residuals(panel));
}

Matrix WildBootstrap::noise(const PilotPanel& panel) const {
  Matrix noise = signed_residuals(panel);
  shift_and_scale<double>(noise, nullptr, panel.diagonal);
  gemm(1, panel.U, projected_, -1, noise);
  noise.array().colwise() /= Eigen::Map<const Eigen::ArrayXd>(panel.slack, noise.rows());
  return noise;
}

}  // namespace rmtfast::sample
