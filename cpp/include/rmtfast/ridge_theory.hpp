// What ridge regression on samples from a mixture will do, without drawing any.
//
// The fit minimises (1/n) Σ ‖y_i − βᵀx_i − b‖² + z‖β‖², where y_i is the target of sample i's
// class. The score of a fresh sample from each class is then asymptotically Gaussian (Louart and
// Couillet, 2018). `gaussian_confusion` turns that law into error rates. The functions are
// thread-safe.
#pragma once

#include "rmtfast/grid_edge.hpp"
#include "rmtfast/mixture.hpp"

namespace rmtfast {

struct RidgeTheoryOptions {
  // k×d, a row for each class. Empty means one-hot.
  Matrix targets = {};
  bool fit_intercept = false;
  // Whether each class has exactly its count, as in Mixture::sample. Otherwise classes are drawn at
  // random in those proportions, which adds a variance of order 1/n that shows at large z.
  bool fixed_counts = false;
  // Lets a long grid be interpolated from some of its points, verified to 1e-9.
  bool interpolate = true;
};

// Each field has a row, or a block of rows, for each of the m values of z.
struct RidgeTheory {
  Vector z;
  Matrix targets;     // k×d
  Matrix delta;       // m×k
  Matrix score_mean;  // mk×d: row ik + l is the mean score of class l at z[i].
  Matrix score_cov;   // mkd×d: the d×d covariances, stacked in the same order.
  Vector train_mse, test_mse;
  Vector dof;     // Effective degrees of freedom: the trace of the hat matrix.
  Report report;  // Its iterations are factorisations.
};

// For z > 0 in any order. An empty z means a grid fitted to the mixture's scale, which extends
// itself while the test MSE still falls at an end, and round-off allows.
RMTFAST_API RidgeTheory ridge_theory(const Mixture& mixture, const Vector& z = {},
                                     const RidgeTheoryOptions& options = {});

struct BestRidge {
  double z = 0, test_mse = 0;
  GridEdge edge = GridEdge::none;
  Report report;
};

// The z of least test MSE, refined between the points of a grid on which it is known.
RMTFAST_API BestRidge best_ridge(const Mixture& mixture, const Vector& z, const Vector& test_mse,
                                 const RidgeTheoryOptions& options = {});

}  // namespace rmtfast
