// A fitted head as each of its held-out rows saw it.
#pragma once

#include <functional>
#include <vector>

#include "rmtfast/importance.hpp"

namespace rmtfast::explain {

// Some of the rows, fold after fold: fold k is rows[starts[k]] up to rows[starts[k + 1]].
struct ScoredRows {
  IndexVector rows;
  std::vector<Index> starts;
};

// Slopes and curvatures are weighted, and over 2z, so that the Hessian is XᵀDX + I. With its
// inverse Q, one Newton step gives the fit without a fold F as
//
//   β + Q Σ_{j ∈ F} x_j c_jᵀ,
//
// where c_j is row j's slope, carried linearly from its score to its held-out score. The d scores
// of a row share one curvature, their mean.
class HeldOutHead {
 public:
  explicit HeldOutHead(const FittedHead& head);

  // Whole folds, drawn until they have `most` rows. Of a very large fold it takes a part.
  ScoredRows draw(Index most, std::uint64_t seed) const;

  // 1 − leverage, along the slopes of the listed rows, which left together.
  double slack(const IndexVector& fold) const;

  // The loss of row i at each row of `scores`, which has d columns.
  Vector losses(Index i, const Matrix& scores) const;
  double mean_loss(const Matrix& scores) const;

  // The mean rise of the loss, for each of `count` ways to change the rows' scores. For the fold
  // that has `size` rows from place `first` of `scored` on, `changes` calls its last argument with
  // each place in turn, and count × d changes.
  using Sink = std::function<void(Index place, const Matrix& changes)>;
  Vector rises(const ScoredRows& scored, Index count,
               const std::function<void(Index first, Index size, const Sink&)>& changes) const;

  Vector shares, curvature;
  Matrix carried_slopes;  // n×d: c

 private:
  const FittedHead& head_;
  LossPtr loss_;
  double largest_loss_ = HUGE_VAL;
  Vector along_, squares_;  // Each row's slope·c and c·c.
  double pooled_slack_, negligible_;
};

}  // namespace rmtfast::explain
