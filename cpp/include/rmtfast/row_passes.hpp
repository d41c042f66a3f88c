// The path of a convex loss over rows that lie in chunks, perhaps on other machines. The iterative
// solver drives. You implement RowPasses: hand each request to every RowChunk, and add the answers.
//
// A pass serves several fits side by side, each of d scores. They come as a matrix with a row for
// each score of each fit: its p coefficients, and then its intercept, for X less its mean.
#pragma once

#include "rmtfast/robust_path.hpp"

namespace rmtfast {

struct Pass {
  // What the preconditioner needs of each score's curvatures h: Σ hᵢxᵢ∘xᵢ or Σ hᵢxᵢ.
  enum class Moments { none, squares, means };

  IndexVector folds;  // The fold that each fit leaves out, or −1.
  Vector damping;     // For each score: no curvature is taken as less than this times |ℓ′|.
  Moments moments = Moments::none;
  bool in_float = false;  // All but the intercepts may then travel as floats.
};

// What the solver knows of all the rows together.
struct RowSummary {
  LossPtr loss;
  bool fit_intercept = true;
  Index rows = 0;      // Of positive weight.
  double entries = 0;  // The values that X stores.
  Index chunks = 0;    // Those whose answers must travel.
  bool single_precision = false;
  // Weighted, for each column. Without an intercept, moments are about zero and the mean is zero.
  Vector mean, variances;
  // p×p, or empty. It saves most of the passes where dense columns are correlated.
  Matrix covariance;
  // For a classifier: each class's share of the weight, and its parts in the folds, folds×classes.
  // For a regression: some targets, whose weights make them stand for all, and no classes.
  Vector class_shares;
  Matrix fold_shares;
  Vector targets, target_weights;
};

// Rows are dealt among this many folds, those of each class in turn.
inline constexpr Index kChunkFolds = 20;
// Whether the covariance saves more than it costs, for an X of so many stored entries. It takes an
// eigendecomposition, and then 2p² multiplications for each score in each pass.
inline bool covariance_pays(Index rows, Index cols, double entries) {
  return cols <= std::min<Index>(rows, 4096) && 1.0 * cols * cols <= entries;
}

// What leaving out each fold adds to each score of a classifier with an intercept alone, folds×d.
// New rows meet no such shift, so take it from held-out scores before they decide a class.
RMTFAST_API Matrix fold_shifts(const Loss& loss, const Matrix& fold_shares);

class RMTFAST_API RowChunk {
 public:
  // y holds targets, or the numbers of classes. `shares` are the rows' parts of the weight of all
  // chunks, and `folds` lie below kChunkFolds. The last four are those of the summary.
  RowChunk(Data X, VectorRef y, Vector shares, const IndexVector& folds, LossPtr loss, Vector mean,
           const Matrix& fold_shares, bool fit_intercept);

  // The loss's curvature at each row and score. It stays beside the chunk.
  struct Curvature {
    MatrixOf<float> floats;
    Matrix doubles;
  };
  std::pair<Matrix, Curvature> slopes(const Pass& pass, MatrixRef fits) const;
  Matrix hessian_times(const Curvature& curvature, MatrixRef directions) const;
  // For each of the d scores, side by side: the lower triangle of Σ hᵢ(xᵢ, 1)(xᵢ, 1)ᵀ, for the
  // curvatures h of all fits together. A row whose h is below the score's threshold is taken with a
  // chance in proportion to it.
  Matrix sampled_grams(const Curvature& curvature, const Vector& thresholds) const;

 private:
  struct RMTFAST_INTERNAL State;
  std::shared_ptr<const State> state_;
};

class RMTFAST_API RowPasses {
 public:
  virtual ~RowPasses();
  // The sums over the chunks of their functions of the same names. The curvature is that of the
  // last call of `slopes`.
  virtual Matrix slopes(const Pass& pass, const Matrix& fits) = 0;
  virtual Matrix hessian_times(const Matrix& directions) = 0;
  virtual Matrix sampled_grams(const Vector& thresholds) = 0;
  // B above b, for X itself, of the fit without a fold: it gives that fold's held-out scores.
  virtual void hold_out(double z, Index fold, const Matrix& coefficients) = 0;
};

// As Robust, but its fits have no n×d arrays. It refers to `passes`, and serves one thread at a
// time.
class RMTFAST_API ChunkedRobust {
 public:
  ChunkedRobust(const RowSummary& summary, RowPasses& passes, Index max_iterations = 1000);

  RobustPath path(VectorRef z = Vector());
  RobustFits fit(double z, MatrixRef start = {});
  RobustFit leave_one_out(double z);
  // For a regression: calls `hold_out` with rough fits, which cost far less.
  Report hold_out_roughly(double z);
  Vector grid();

 private:
  struct RMTFAST_INTERNAL State;
  std::shared_ptr<State> state_;
};

}  // namespace rmtfast
