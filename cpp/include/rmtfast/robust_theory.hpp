// The asymptotic law of the head that minimises (1/n) Σ ℓ(y_i, x_iᵀβ + b) + z‖β‖² on a mixture,
// for any convex loss. All functions here are safe to call from several threads.
#pragma once

#include "rmtfast/grid_edge.hpp"
#include "rmtfast/head_quality.hpp"

namespace rmtfast {

struct RobustTheoryOptions {
  bool fit_intercept = false;
  // On the last Newton step, relative to κ and to the spread of the scores.
  double tolerance = 1e-10;
  // Newton steps for one z, those that lead up to it included.
  Index max_iterations = 2000;
};

// A row for each z, in the caller's order, and a column for each class.
struct RobustTheory : HeadQuality {
  Vector z;
  // A sample whose held-out score is u has the training score ξ = u − κℓ′(y, ξ).
  Matrix kappa;
  // E g, −E ∂g/∂u and E g², for g = −ℓ′(y, ξ). They fix the law of β.
  Matrix eta, theta, rho;
  Matrix train_score_mean, train_score_std;
  Vector intercept, train_loss;
  Vector train_error_rate;  // For class targets.
  // Minimises test_loss, or excess_mse for linear targets, between the points of the grid.
  double best_z = 0;
  GridEdge edge = GridEdge::none;
  Report report;
};

// An empty `z` means a grid fitted to the mixture's scale, which extends itself to hold best_z.
RMTFAST_API RobustTheory robust_theory(const Mixture& mixture, const Loss& loss,
                                       const Targets& targets, VectorRef z = Vector(),
                                       const RobustTheoryOptions& options = {});

// Eβ, from one z and its rows of RobustTheory. The other arguments are as they were there.
RMTFAST_API Vector robust_coef_mean(const Mixture& mixture, const Targets& targets, double z,
                                    VectorRef eta, VectorRef theta, bool fit_intercept);

// The p×p covariance of β. It holds in traces and generic directions, not along the class means.
RMTFAST_API Matrix robust_coef_cov(const Mixture& mixture, double z, VectorRef theta,
                                   VectorRef rho);

}  // namespace rmtfast
