// The error rate at another size. A score is its mean, which the matching z keeps, plus noise from
// the training set. A wild bootstrap draws that noise for row i's leave-one-out score,
//
//   Σ_{j≠i} H_ij g_j e_j/(1 − h_i),   with random signs g_j,
//
// and |s|/(1 + sΓ̃) of its variance is the difference between the sizes. Fewer samples add that
// much. More samples take it away, which is simulation–extrapolation: add λ times it, count the
// errors, and follow their curve back to λ = −1.
#pragma once

#include <cstdint>

#include "sample/forecast/pilot.hpp"

namespace rmtfast::sample {

// What the bootstraps at all sizes share, so that their curve is smooth.
struct Signs {
  Signs(const Pilot& pilot, std::uint64_t seed);

  IndexVector labels;
  std::vector<std::uint64_t> bits;  // A word for each row, and in it a bit for each draw.
  Index draws;
};

struct ErrorRate {
  double value;
  double variance;  // Were the rows independent.
  double of_pilot;  // The leave-one-out error rate that it started from.
};

// One size. `gather` sees every panel, and then `count` does.
class WildBootstrap {
 public:
  WildBootstrap(const Pilot& pilot, const Signs& signs, double z);

  void gather(const PilotPanel& panel);
  void count(const PilotPanel& panel, double variance_share);
  ErrorRate error_rate(bool more_samples) const;

 private:
  Matrix signed_residuals(const PilotPanel& panel) const;

  const Pilot& pilot_;
  const Signs& signs_;
  Vector kernel_;
  Matrix projected_;  // diag(k) Uᵀ(g∘e), with d columns for each draw.
  Vector errors_;     // Σ_i of row i's error rate at each λ,
  Matrix products_;   // and of their outer product.
};

// Φ⁻¹(probability), for a probability in (0, 1).
double normal_quantile(double probability);

}  // namespace rmtfast::sample
