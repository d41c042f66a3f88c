// The passes over rows that one process holds: a product with X, the loss, and a product with Xᵀ.
#pragma once

#include <mutex>

#include "data/block_operator.hpp"
#include "fit/held_out.hpp"
#include "solvers/iterative/passes.hpp"

namespace rmtfast::iterative {

enum Role : unsigned char { kFitted, kLeftOut, kScored };

struct ChunkRows {
  LossPtr loss;
  Index outputs;
  fit::Classes classes;
  Matrix Y;                       // n×d, if there are no classes.
  Vector shares, loss_shares;     // In the fit, and in the held-out loss.
  MatrixOf<unsigned char> roles;  // folds×n
  Matrix shifts = {};  // d×folds, or empty: taken from held-out scores that decide a class.

  Index count() const { return shares.size(); }
  Role role(Index fold, Index row) const { return fold < 0 ? kFitted : Role(roles(fold, row)); }
  double target(Index row, Index output) const {
    if (classes.count == 0) return Y(row, output);
    return classes.labels[row] == classes.count - outputs + output ? 1 : -1;
  }
  // Of scores that are all zero. A regression has none.
  double loss_at_zero() const;
};

class Chunk {
 public:
  Chunk(Design X, ChunkRows rows)
      : X_(std::move(X)), rows_(std::move(rows)), softmax_(rows_.loss->is_softmax()) {}
  const Design& design() const { return X_; }
  const ChunkRows& rows() const { return rows_; }

  // As those of Passes. `curvature` is n×W, and `work` is scratch of that size.
  template <class T>
  Matrix slopes(const Pass& pass, const Batch<T>& at, Batch<T>& gradient, Block<T>& moments,
                Block<T>& curvature, Block<T>& work) const;
  template <class T>
  Vector hessian_times(View<const T> curvature, const Batch<T>& V, Batch<T>& product,
                       Block<T>& work) const;
  template <class T>
  Matrix sampled_grams(View<const T> curvature, const Vector& thresholds) const;

  // A row's curvature in one score alone, from what `slopes` has left for it.
  double own_curvature(Index row, double kept) const {
    if (!softmax_ || kept == 0) return kept;
    return kept * std::max(0.0, 1 - kept / rows_.shares[row]);
  }

 private:
  template <class T>
  const BlockOperator<T>& products() const;

  Design X_;
  ChunkRows rows_;
  bool softmax_;
  mutable std::mutex lock_;
  mutable std::tuple<std::shared_ptr<const BlockOperator<float>>,
                     std::shared_ptr<const BlockOperator<double>>>
      products_;
};

}  // namespace rmtfast::iterative
