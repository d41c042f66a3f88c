// Minimises Σ wᵢ ℓ(yᵢ, xᵢᵀβ + b) / Σ wᵢ + z Σ f_j β_j² along a path of z, for the softmax or any
// differentiable convex loss, with leave-one-out scores. All of it may run in several threads.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "rmtfast/data.hpp"
#include "rmtfast/grid_edge.hpp"
#include "rmtfast/loss.hpp"
#include "rmtfast/solver_method.hpp"

namespace rmtfast {

struct RobustOptions {
  bool fit_intercept = true;
  // Empty, or a weight for each row. A row of weight zero gets the scores of a held-out sample.
  Vector sample_weight = {};
  // Newton steps allowed at each z.
  Index max_iterations = 1000;
  // Lets a large, well-conditioned problem factorise its Hessian in float, at twice the speed.
  // Leverages are then good to about 1e-5. Coefficients keep their accuracy.
  bool mixed_precision = true;
  // Empty, or a label for each row. Rows with the same label are left out together.
  IndexVector groups = {};
  // Rows within this distance of a left-out row are left out too, without being scored.
  Index gap = 0;
  // f, which may be 0. Empty for ones.
  Vector penalty_factors = {};
  // The iterative solver holds out 20 folds, or more if they cost little, in place of single rows.
  SolverMethod method = SolverMethod::automatic;
  // Robust::fits, and any iterative fit, may stop once the Newton decrement is this share of the
  // objective. 0 for full accuracy.
  double tolerance = 0;
};

// The fit at one z, with d scores for each row: one for each column of Y, or for each class. Two
// classes under a loss of one score have one.
struct RobustFit {
  double z = 0;
  Matrix coef;       // p×d
  Vector intercept;  // d
  // n×d: each row's scores from the fit without it. One Newton step stands for that fit, unless it
  // is `refitted`. A large path keeps its n×d arrays for the best z alone.
  Matrix loo_scores;
  // For a classifier, those scores as new rows would get them, by which errors are counted. They
  // lack what a row's absence does to the balance of the classes.
  Matrix loo_decisions;
  // n×d, where each column is fitted by itself: see Robust::influence. Without groups or a gap, one
  // step gives loo_scores = scores + kappa·ℓ′(y, scores).
  Matrix scores, kappa, leverage;
  // Likewise: leaving the sample out moves the fit so far that one step may not follow it.
  MatrixOf<bool> doubtful_samples;
  // Weighted means over the samples, summed over the columns. A classifier's loo_loss skips a row
  // that takes its whole class with it, and counts none above 20 times the loss of zero scores.
  double train_loss = 0, loo_loss = 0;
  // The weighted share of rows whose decisions miss their class. NaN for a regression, and if fewer
  // than two classes have rows both to fit and to hold out.
  double loo_error_rate = 0;
  // One step cannot be trusted here. A path's best fit is then refitted, which ends the doubt.
  bool doubtful = false;
  // The held-out scores come from real refits, without each row or each of a few folds.
  bool refitted = false;
  // An estimate of the relative error that rounding leaves.
  double rounding_error = 0;
  Report report;
};

struct RobustPath {
  // In the order of the given z, or ascending for the default grid. Where classes are fitted
  // together or iteratively, their coefficients are only close enough to choose z: Robust::fits
  // polishes them. The iterative solver's figures are those of a few folds, moved to meet `best`.
  std::vector<RobustFit> fits;
  // The least loo_loss, refined between grid points.
  RobustFit best;
  GridEdge edge = GridEdge::none;
  Report report;
};

// Fits without leave-one-out: for each z, B above b, (p + 1)×d.
struct RobustFits {
  std::vector<Matrix> coefficients;
  Report report;
};

// A handle on X (n×p), the checked targets, and a solver that starts each z from those it has seen.
// Copies share their state, and all members may be called from several threads.
class RMTFAST_API Robust {
 public:
  // Each column of Y is a problem of its own. A margin loss needs Y = ±1, and takes one column, or
  // columns that mark one class each, for classes.
  Robust(Data X, MatrixRef Y, LossPtr loss, RobustOptions options = {});
  // `labels` holds each row's class, from 0 to k − 1, and every class must have weight. The labels
  // of rows of weight zero are not read. Under softmax_loss() the k coefficients of a feature sum
  // to zero. Any other loss fits each class against the rest, coded ±1.
  static Robust classifier(Data X, const IndexVector& labels, LossPtr loss,
                           RobustOptions options = {});

  // `start` is empty, or B above b for the largest z.
  RobustFits fits(VectorRef z, MatrixRef start = {}) const;
  RobustFit leave_one_out(double z) const;
  // The same with each column fitted by itself, which fills every array. The softmax has none.
  RobustFit influence(double z) const;
  // B above b without each of the listed rows, by one Newton step: (p + 1) × rows for each of the d
  // columns. With groups or a gap, each is a refit without the row's fold.
  RobustFits loo_coefficients(double z, const IndexVector& rows) const;
  // An ascending grid of z that fits the scale of X and the curvature of the loss.
  Vector grid() const;
  // The solver that runs. `influence` and `loo_coefficients` are always direct.
  SolverMethod method() const;

  // For the library's own use.
  struct RMTFAST_INTERNAL State;
  const State& state() const { return *state_; }

 private:
  explicit Robust(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

// An empty z means Robust::grid, extended for as long as the loss falls at one of its ends.
RMTFAST_API RobustPath robust_path(const Robust& problem, VectorRef z = Vector());
RMTFAST_API RobustPath robust_path(const Data& X, MatrixRef Y, const Loss& loss,
                                   VectorRef z = Vector(), const RobustOptions& options = {});
// One z.
RMTFAST_API RobustFit robust_fit(const Data& X, MatrixRef Y, const Loss& loss, double z,
                                 const RobustOptions& options = {});

// Robust::classifier(…).fits(z), for a fold or a subsample in which some of the `classes` may have
// no weight. Their scores are so low that their probability is below 1e-13.
RMTFAST_API RobustFits class_fits(const Data& X, const IndexVector& labels, Index classes,
                                  LossPtr loss, VectorRef z, const RobustOptions& options = {},
                                  MatrixRef start = {});

// kHuberThreshold times the least robust_scale that held-out residuals of Huber fits reach over z.
// `report` tells if a fit that did not converge, or rounding, cut the search short.
RMTFAST_API double huber_threshold(const Data& X, VectorRef y, const RobustOptions& options = {},
                                   Report* report = nullptr);
// That least scale, for folds of your own. `held_out` gives their residuals and weights, or nothing
// where a fit is unsound, and `grid` is the squared loss's.
using HuberResiduals =
    std::function<std::optional<std::pair<Vector, Vector>>(double z, double threshold)>;
RMTFAST_API double least_huber_scale(const Vector& y, const Vector& weights, const Vector& grid,
                                     const HuberResiduals& held_out);

// The weighted median of |values − their median|, scaled to be a Gaussian's standard deviation.
// Where most values are equal, it is that of the others; where all are, 1. `weights` may be empty.
RMTFAST_API double robust_scale(VectorRef values, const Vector& weights = {});

}  // namespace rmtfast
