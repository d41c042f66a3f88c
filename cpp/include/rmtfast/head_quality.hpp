// How well given linear heads do on fresh samples of a Gaussian mixture, with no sampling.
// These functions are safe to call from several threads.
#pragma once

#include "rmtfast/loss.hpp"
#include "rmtfast/mixture.hpp"
#include "rmtfast/targets.hpp"

namespace rmtfast {

// A row for each head, and a column for each class.
struct HeadQuality {
  Matrix score_mean, score_std;  // Of βᵀx + b.
  Vector test_loss;              // Infinite where the noise's tail makes it so.
  // For class targets: how often another class's target is nearer to the score.
  Vector error_rate;
  // For linear targets: E(score − noiseless target)², and ‖β − β*‖².
  Vector excess_mse, coef_error;
};

// The heads are the columns of the p×m `coef`.
RMTFAST_API HeadQuality head_quality(const Mixture& mixture, const Loss& loss,
                                     const Targets& targets, MatrixRef coef, VectorRef intercept);

// The covariances BᵀΣ_a B of the scores under a p×d `coef` B, stacked as kd×d.
RMTFAST_API Matrix score_covariances(const Mixture& mixture, MatrixRef coef);

}  // namespace rmtfast
