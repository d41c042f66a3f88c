// The error rate at another size. A score is its mean, which the matching z keeps, plus noise from
// the training set. A wild bootstrap draws that noise for row i's leave-one-out score,
//
//   Σ_{j≠i} H_ij g_j e_j/(1 − h_i),   with random signs g_j,
//
// and |s|/(1 + sΓ̃) of its variance is the difference between the sizes. Fewer samples gain that
// much, and more samples lose it.
#pragma once

#include <cstdint>

#include "forecast/error_counts.hpp"

namespace rmtfast::sample {

// What the bootstraps at all sizes share, so that their curve is smooth.
struct Signs {
  Signs(const Pilot& pilot, std::uint64_t seed);

  PilotClasses classes;
  std::vector<std::uint64_t> bits;  // A word for each row, and in it a bit for each draw.
  Index draws;
};

// Several sizes, each at its own z, so that one product with U serves them all. In one pass each
// panel goes to `gather` for every size in turn; after `project`, likewise to `noise` in another.
class WildBootstrap {
 public:
  WildBootstrap(const Pilot& pilot, const Signs& signs, Vector z, Index stripes);

  void gather(const PilotPanel& panel, Index size);
  void project();
  // With d columns for each draw. It is valid until the stripe's next panel.
  MatrixRef noise(const PilotPanel& panel, Index size);

 private:
  // to = g∘e, with d columns for each draw.
  void sign_residuals(const PilotPanel& panel, View<double> to) const;

  struct Stripe {
    Matrix rows;      // A panel's g∘e, and later its noise.
    Matrix gathered;  // Uᵀ(g∘e)
  };

  const Pilot& pilot_;
  const Signs& signs_;
  Vector z_;
  Index run_;  // The columns of each size.
  std::vector<Stripe> stripes_;
  Matrix projected_;  // M(z)Uᵀ(g∘e)
};

}  // namespace rmtfast::sample
