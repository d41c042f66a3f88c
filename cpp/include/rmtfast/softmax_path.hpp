// A linear head for k classes along a path of z: minimises Σ wᵢ ℓ(yᵢ, Bᵀxᵢ + b) / Σ wᵢ + z‖B‖²,
// with approximate leave-one-out (ALO) scores. All functions may run in several threads.
//
// `labels` holds each row's class, from 0 to k − 1, and every class must have weight. The labels of
// rows of weight zero are not read.
#pragma once

#include <vector>

#include "rmtfast/robust_path.hpp"

namespace rmtfast {

enum class Multiclass {
  softmax,          // ℓ = ln Σ_c exp s_c − s_y. The k coefficients of a feature sum to zero.
  one_against_rest  // ℓ = Σ_c ln(1 + exp ∓s_c), with − for c = y.
};

struct SoftmaxFit {
  double z = 0;
  Matrix coef;       // p×k
  Vector intercept;  // k
  // n×k: each row's scores from the fit without it. With groups or a gap they are real refits.
  Matrix alo_scores;
  // Weighted means. The last two skip a row whose class is left out altogether with it.
  double train_loss = 0, alo_loss = 0, alo_error_rate = 0;
  Report report;
};

struct SoftmaxPath {
  // In the order of the given z, or ascending for the default grid.
  Vector z, train_loss, alo_loss, alo_error_rate;
  VectorOf<bool> doubtful;
  // For each z, B above b, (p + 1)×k: close enough to choose z, and a `start` for softmax_fit.
  std::vector<Matrix> starts;
  // The least alo_loss, refined between grid points, and solved to full accuracy. Where the shift
  // factor is not 1, a grid point may be lower by 0.3%.
  SoftmaxFit best;
  GridEdge edge = GridEdge::none;
  // What refits found that the shifts from training to ALO scores must be multiplied by, at
  // the best z.
  double shift_factor = 1;
  Report report;
  Vector shift_factors;  // The same for each z.
};

// An empty z means a grid that fits the data, and extends for as long as the loss falls.
RMTFAST_API SoftmaxPath softmax_path(const Data& X, const IndexVector& labels,
                                     VectorRef z = Vector(), const RobustOptions& options = {},
                                     Multiclass loss = Multiclass::softmax);

// One z. `start` is empty, or B above b from a z nearby. `shift_factor` is the path's there.
RMTFAST_API SoftmaxFit softmax_fit(const Data& X, const IndexVector& labels, double z,
                                   const RobustOptions& options = {},
                                   Multiclass loss = Multiclass::softmax, MatrixRef start = {},
                                   double shift_factor = 1);

// Fits without leave-one-out: B above b for each z. `start` is for the largest z.
struct SoftmaxFits {
  std::vector<Matrix> coefficients;
  Report report;
};
RMTFAST_API SoftmaxFits softmax_fits(const Data& X, const IndexVector& labels, VectorRef z,
                                     const RobustOptions& options = {},
                                     Multiclass loss = Multiclass::softmax, MatrixRef start = {});

}  // namespace rmtfast
