// Minimises Σ wᵢ ℓ(yᵢ, xᵢᵀβ + b) / Σ wᵢ + z‖β‖² along a path of z, for any differentiable convex
// loss, with approximate leave-one-out (ALO) scores. All functions may run in several threads.
#pragma once

#include <vector>

#include "rmtfast/data.hpp"
#include "rmtfast/grid_edge.hpp"
#include "rmtfast/loss.hpp"

namespace rmtfast {

struct RobustOptions {
  bool fit_intercept = false;
  // Empty, or a weight for each row. A row of weight zero gets the scores of a held-out sample.
  Vector sample_weight = {};
  // Newton steps allowed at each z.
  Index max_iterations = 1000;
  // Lets a large, well-conditioned problem with n > p factorise its Hessian in float, at twice the
  // speed. Leverages are then good to about 1e-5. Coefficients keep their accuracy.
  bool mixed_precision = true;
  // Empty, or a label for each row. Rows with the same label are left out together: by a
  // refit if they are a twelfth of the rows or more, and else by one Newton step.
  IndexVector groups = {};
  // Rows within this distance of a left-out row are left out too, without being scored.
  Index gap = 0;
};

// The fit at one z. Each of the d columns of Y is a problem of its own.
struct RobustFit {
  double z = 0;
  Matrix coef;       // p×d
  Vector intercept;  // d
  // n×d each. Without groups or a gap, alo_scores = scores + kappa·ℓ′(y, scores).
  Matrix scores, alo_scores, kappa, leverage;
  // n×d: leaving the sample out moves the fit so far that one Newton step may not follow it.
  MatrixOf<bool> doubtful_samples;
  // Weighted means over the samples, summed over the columns. alo_loss is over the rows that
  // vote: see RobustPath.
  double train_loss = 0, alo_loss = 0;
  // For one column of two distinct targets, the share of ALO scores nearer the wrong one. For
  // several columns, the share that are largest in another column than Y is. Otherwise NaN.
  double alo_error_rate = 0;
  // Doubtful samples weigh enough to put alo_loss in doubt or, at a path's best z, real refits
  // contradict it.
  bool doubtful = false;
  // An estimate of the relative error that rounding leaves.
  double rounding_error = 0;
  Report report;
};

struct RobustPath {
  // In the order of the given z, or ascending for the default grid.
  std::vector<RobustFit> fits;
  // The least alo_loss, refined between grid points.
  RobustFit best;
  GridEdge edge = GridEdge::none;
  Report report;
  // The rows that count in alo_loss. Where Y codes classes as ±1, a row that takes its whole class
  // with it does not. If fewer than two classes would remain, all count and the best z is a guess.
  VectorOf<bool> votes = {};
};

// An empty z means robust_grid, extended for as long as the loss falls at one of its ends.
// A margin loss needs Y = ±1; columns that mark one class each fit one class against the rest.
RMTFAST_API RobustPath robust_path(const Data& X, MatrixRef Y, const Loss& loss,
                                   VectorRef z = Vector(), const RobustOptions& options = {});

// One z. `start` is empty, or the scores of a fit at a z nearby.
RMTFAST_API RobustFit robust_fit(const Data& X, MatrixRef Y, const Loss& loss, double z,
                                 const RobustOptions& options = {}, MatrixRef start = {});

// An ascending grid of z that fits the scale of X and the curvature of the loss.
RMTFAST_API Vector robust_grid(const Data& X, MatrixRef Y, const Loss& loss,
                               const RobustOptions& options = {});

// Fits without leave-one-out: a column, or an entry, for each z.
struct RobustFits {
  Matrix coef, scores;
  Vector intercept;
  Report report;
};
RMTFAST_API RobustFits robust_fits(const Data& X, VectorRef y, const Loss& loss, VectorRef z,
                                   const RobustOptions& options = {});

// The ALO coefficients without each of the listed rows: a column for each, with the intercept
// below the p coefficients. `start` is as for robust_fit. With groups or a gap, each is a refit
// without the row's fold. Pass `report` to learn whether the fits converged, and of any doubts.
RMTFAST_API Matrix robust_loo_coefficients(const Data& X, VectorRef y, const Loss& loss, double z,
                                           const IndexVector& rows,
                                           const RobustOptions& options = {}, MatrixRef start = {},
                                           Report* report = nullptr);

// kHuberThreshold times the least robust_scale that ALO residuals of Huber fits reach over z.
// `report` tells if a fit that did not converge, or rounding, cut the search short.
RMTFAST_API double huber_threshold(const Data& X, VectorRef y, const RobustOptions& options = {},
                                   Report* report = nullptr);

// The weighted median of |values − their median|, scaled to be a Gaussian's standard deviation.
// Where most values are equal, it is that of the others; where all are, 1. `weights` may be empty.
RMTFAST_API double robust_scale(VectorRef values, const Vector& weights = {});

}  // namespace rmtfast
