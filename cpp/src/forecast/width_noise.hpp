// The noise in a layer's leave-one-out scores, at f = 1, with d columns for each draw. All widths
// share the random numbers, so that their curve is smooth.
#pragma once

#include "forecast/width_law.hpp"
#include "forecast/width_units.hpp"

namespace rmtfast::sample {

// One width.
class WidthNoise {
 public:
  // Gaussian, of covariance ρ_i·N. `normals` comes from shared_normals, and is referred to.
  WidthNoise(const WidthLaw& law, const Matrix& normals);
  // Of the same size in all, but shaped by the layer's own units.
  WidthNoise(const Pilot& pilot, const WidthLaw& law, const UnlikeUnits& units, double width);

  static Matrix shared_normals(const Pilot& pilot, std::uint64_t seed);

  Matrix operator()(const PilotPanel& panel) const;

 private:
  const Matrix* normals_ = nullptr;
  Matrix factor_;  // With normals, that of λN. Without, the Z of UnlikeUnits::noise.
};

}  // namespace rmtfast::sample
