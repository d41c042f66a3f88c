// Which z of the pilot answers for which z at another size. With s = 1 − n/n′, a fit to n′ samples
// at z′ = z(1 + sδ) has the same mean as the pilot's fit at z: both shrink by z(1 + δ).
#pragma once

#include "forecast/mse.hpp"
#include "rmtfast/forecast.hpp"
#include "search/bracketed.hpp"

namespace rmtfast::sample {

struct Match {
  double pilot_z = Estimate::kNone, z = Estimate::kNone;
  Reach reach = Reach::within;
  std::string reason = {};
};

// The pilot's LossMeans over all the z that matter, from one pass. It refers to the pilot.
class PilotScan {
 public:
  explicit PilotScan(const Pilot& pilot);

  Match best(double s) const;
  Match given(double s, double z) const;

 private:
  // A place counts steps in log z from the grid's first point, and need not be whole.
  double z_at(double place) const;
  double matching_z(double s, double z) const { return z * (1 + s * pilot_.traces(z).delta); }
  double log_mse(double s, double place) const;
  // The least log_mse from the place `low` on.
  search::Point minimum(double s, double low) const;
  bool flat_below(double s, Index place) const;
  bool confirms_floor(double log_floor) const;

  const Pilot& pilot_;
  double first_z_;
  Matrix logs_;          // A row for each place: the logarithms of R, 1 + Γ, R̃ and 1 + Γ̃.
  Index resolved_ = 0;   // Below this place, rounding spoils some row's 1 − h.
  double own_best_ = 0;  // The place of the best z at the pilot's own size.
  Index trusted_ = 0;    // Below this, the forecast is too noisy or biased to choose z by.
};

}  // namespace rmtfast::sample
