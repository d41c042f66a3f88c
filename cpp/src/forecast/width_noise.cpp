#include "forecast/width_noise.hpp"

#include <cmath>

#include "base/random.hpp"
#include "forecast/error_counts.hpp"
#include "linalg/blas.hpp"

namespace rmtfast::sample {

WidthNoise::WidthNoise(const WidthLaw& law, const Matrix& normals)
    : normals_(&normals), factor_(law.noise_factor()) {}

WidthNoise::WidthNoise(const Pilot& pilot, const WidthLaw& law, const UnlikeUnits& units,
                       double width)
    : factor_(units.noise(width, law.matching_z(width), law.pilot_z(),
                          noise_draws(pilot.rows(), pilot.set().Y.cols()))) {
  factor_ *= std::sqrt(law.noise_trace() * law.row_trace());
}

Matrix WidthNoise::shared_normals(const Pilot& pilot, std::uint64_t seed) {
  const Index n = pilot.rows(), d = pilot.set().Y.cols();
  return Random(seed).normal(n, noise_draws(n, d) * d);
}

Matrix WidthNoise::operator()(const PilotPanel& panel) const {
  const Index rows = panel.residuals.rows(), d = panel.residuals.cols();
  Vector spreads(rows);
  if (!normals_) {
    for (Index i = 0; i < rows; ++i) spreads[i] = 1 / panel.slack[i];
    return spreads.asDiagonal() * linalg::product(panel.U, factor_);
  }
  Matrix noise = Matrix::Zero(rows, normals_->cols());
  for (Index first = 0; first < noise.cols() && factor_.cols() > 0; first += d) {
    linalg::gemm(1, MatrixRef(*normals_).block(panel.first, first, rows, factor_.cols()),
                 factor_.transpose(), 0, View<double>(noise).middleCols(first, d));
  }
  for (Index i = 0; i < rows; ++i) spreads[i] = std::sqrt(WidthLaw::row_factor(panel, i));
  return spreads.asDiagonal() * noise;
}

}  // namespace rmtfast::sample
