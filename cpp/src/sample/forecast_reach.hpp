// Which z of the pilot answers for which z at another size. With s = 1 − n/n′, a fit to n′ samples
// at z′ = z(1 + sδ) has the same mean as the pilot's at z, and the test MSE R/(1 + sΓ), where R is
// the pilot's leave-one-out MSE and Γ the mean of γ_i.
#pragma once

#include "rmtfast/forecast.hpp"
#include "sample/forecast_pilot.hpp"

namespace rmtfast::sample {

struct Match {
  double pilot_z = Estimate::kNone, z = Estimate::kNone;
  Reach reach = Reach::within;
  std::string reason = {};
};

// R and Γ over all the z that matter, from one pass. It refers to the pilot.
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
  bool flat_below(double s, Index place) const;

  const Pilot& pilot_;
  double first_z_;
  Vector log_loss_, log_gain_;  // log R and log(1 + Γ)
  Index resolved_ = 0;          // Below this place, rounding spoils some row's 1 − h.
  Index trusted_ = 0;           // Below this, R is too noisy to choose z by.
};

}  // namespace rmtfast::sample
