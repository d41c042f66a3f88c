// What it changes that a layer's units are unlike, equations (W7) to (W9).
//
// (W3) and (W4) take q = xᵀGx to be the same for every unit x. But a unit has the weight
// ω = 1/(1 + q/p) in the mean fit, so the kernel that a layer of width p acts as is E ωxxᵀ. Probe
// units give that mean, on bands of the kernel's directions that have nearly one eigenvalue.
#pragma once

#include "forecast/width_probes.hpp"

namespace rmtfast::sample {

// Units as the bands see them. With ξ_j = u_jᵀx/√eigenvalue_j, and T the rotated targets:
struct BandedUnits {
  Vector weights;   // Of each unit in a mean.
  Matrix energies;  // Σ_j ξ_j² over each band, scaled to a mean of 1: bands × units.
  Matrix overlaps;  // Σ_j ξ_j T_j likewise, whitened, with a column for each unit and output.
};

// It refers to the pilot.
class UnlikeUnits {
 public:
  // For the pilot of a layer's kernel.
  UnlikeUnits(const Pilot& pilot, const ProbeSource& source, std::uint64_t seed);
  // For a pilot of features, whose own columns are the probes. It serves narrower layers only, and
  // gives no noise().
  UnlikeUnits(const Pilot& pilot, ProbeBatch columns, std::uint64_t seed);

  // The MSE of a layer at its own z, over that of a layer whose units are alike.
  double mse_factor(double width, double layer_z) const;

  // The noise in the layer's scores, as Z with d columns for each draw: row i has (UZ)_i/(1 − h_i),
  // at the pilot's z. It is scaled to ‖Z‖² = 1 for each draw, unless it is 0.
  Matrix noise(double width, double layer_z, double pilot_z, Index draws) const;

 private:
  struct Band {
    Index first, count;
  };
  struct Balance;

  UnlikeUnits(const Pilot& pilot, double pilot_width, ProbeBatch first_batch,
              const ProbeSource* more, std::uint64_t seed);
  void find_bands();
  void append(const ProbeBatch& batch, const Matrix& targets);
  Index batches_needed() const;
  void standardise();
  Balance balance(const BandedUnits& units, double width, double layer_z) const;
  double gcv(const BandedUnits& units, double width, double layer_z) const;

  const Pilot& pilot_;
  double pilot_width_;
  std::uint64_t seed_;
  std::vector<Band> bands_;
  Vector counts_, eigenvalues_, target_norms_;  // Of each band.
  // The directions that no unit reaches: their number, and the targets' squares along them.
  double unfitted_ = 0, unfitted_squares_ = 0;
  ProbeBatch first_batch_;
  BandedUnits probes_, alike_;
};

}  // namespace rmtfast::sample
