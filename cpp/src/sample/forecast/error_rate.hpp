// The error rate at another size. A score is its mean, which the matching z keeps, plus noise from
// the training set. A wild bootstrap draws that noise for row i's leave-one-out score,
//
//   Σ_{j≠i} H_ij g_j e_j/(1 − h_i),   with random signs g_j,
//
// and |s|/(1 + sΓ̃) of its variance is the difference between the sizes. Fewer samples gain that
// much, and more samples lose it.
#pragma once

#include <cstdint>

#include "sample/forecast/error_counts.hpp"

namespace rmtfast::sample {

// What the bootstraps at all sizes share, so that their curve is smooth.
struct Signs {
  Signs(const Pilot& pilot, std::uint64_t seed);

  IndexVector labels;
  std::vector<std::uint64_t> bits;  // A word for each row, and in it a bit for each draw.
  Index draws;
};

// One size. `gather` sees every panel before `noise` does.
class WildBootstrap {
 public:
  WildBootstrap(const Pilot& pilot, const Signs& signs, double z);

  void gather(const PilotPanel& panel);
  // With d columns for each draw.
  Matrix noise(const PilotPanel& panel) const;

 private:
  Matrix signed_residuals(const PilotPanel& panel) const;

  const Signs& signs_;
  Vector kernel_;
  Matrix projected_;  // diag(k) Uᵀ(g∘e), with d columns for each draw.
};

}  // namespace rmtfast::sample
