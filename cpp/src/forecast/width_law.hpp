// How a pilot's fit at z answers for a layer of another width, equations (W2) to (W5). The other
// layer has the pilot's leave-one-out scores, with noise of covariance f·ρ_i·N added to row i's.
#pragma once

#include "forecast/pilot.hpp"

namespace rmtfast::sample {

class WidthLaw {
 public:
  // `pilot_width` is infinite for a kernel.
  WidthLaw(const Pilot& pilot, double pilot_width, double z);

  double pilot_z() const { return z_; }
  // d₁. Only a layer with more units than this can match the pilot's fit.
  double dof() const { return d1_; }
  double matching_z(double width) const;
  // f, which is negative for a layer that is wider than the pilot's.
  double noise_share(double width) const;
  // λN, in the pilot's unit: its trace, and a matrix F with FFᵀ = λN.
  double noise_trace() const { return noise_trace_; }
  Matrix noise_factor() const;

  // λ·tr GKG, which is Σ (1 − h_i)²ρ_i/λ.
  double row_trace() const { return weights_.sum(); }
  // ρ_i/λ, for the panel's row i.
  static double row_factor(const PilotPanel& panel, Index i);

 private:
  bool from_kernel() const;

  const Pilot& pilot_;
  double pilot_width_, z_;
  Vector weights_;  // k(1 − k) for each direction, with k = eigenvalue/(eigenvalue + z).
  double d1_ = 0, d2_ = 0, noise_trace_ = 0;
  double spare_ = 0, h_ = 0;  // p − d₁ and p − 2d₁ + d₂, summed without cancellation.
};

}  // namespace rmtfast::sample
