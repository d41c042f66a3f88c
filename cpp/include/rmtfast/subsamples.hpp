// The learning curve of any head, from refits on a half, a quarter and an eighth of its pilot.
//
// Subsamples are nested, and made of whole units: groups, blocks of consecutive rows if there is a
// gap, or else rows, of which equal classes stay equal. Each fit is scored on the rows that it
// lacks, and paired with the pilot's own held-out scores of those rows.
#pragma once

#include "rmtfast/forecast.hpp"
#include "rmtfast/robust_path.hpp"

namespace rmtfast {

// A pilot sample, and its path's result at one z.
struct SubsamplePilot {
  Data X;
  Matrix Y;                    // For a regression.
  IndexVector labels = {};     // For a classifier, from 0. Each class has a column of scores.
  LossPtr loss = nullptr;      // Null for ridge, which fits one-hot targets.
  RobustOptions options = {};  // Those of the path.
  double z = 0;
  bool tuned = true;  // Whether z is the best, and so should change with the size.
  Matrix loo_scores = {};
  Matrix loo_decisions = {};  // A classifier's. If it is empty, the scores stand for them.
  // Empty for the telling_metric of a classifier, the deviance of counts, or else the MSE.
  std::optional<Metric> metric = {};
};

// m metrics, at L levels of size. The error of the AUC is 1 less it.
struct SubsampleErrors {
  Index rows = 0, units = 0;
  double unit = 1;  // Of the MSE in all that follows, so that its square does not overflow.
  Vector shares;    // L: the mean size of a level's subsamples over the pilot's.
  Vector own;       // m: the pilot's held-out errors.
  Matrix excess;    // m×L: each level's errors less those.
  // For each metric, that of `own` and `excess` together, (1 + L)², over independent units.
  std::vector<Matrix> covariance;
  double squared_variation = 0;  // That of the pilot's squared errors, for their tail.
  double z = 0;
  std::optional<double> z_power;  // The best z goes as the size to this power, if it is tuned.
  std::vector<Metric>
      metrics;  // m: the MSE, for a classifier the error rate, and any other chosen.
  Metric metric = Metric::mse;  // The one that was chosen.
};

// Throws std::runtime_error if a refit does not converge.
RMTFAST_API SubsampleErrors measure_subsamples(const SubsamplePilot& pilot, std::uint64_t seed = 0);

// The curve a + b·n⁻ᶜ through the pilot's own error, from an eighth of the pilot to 16 times it.
// `level` is that of the intervals. It has no floor.
RMTFAST_API Forecast forecast(const SubsampleErrors& errors, VectorRef sizes, double level = 0.9);
RMTFAST_API SizeNeeded size_for(const SubsampleErrors& errors, Metric metric, double target,
                                double level = 0.9);

}  // namespace rmtfast
