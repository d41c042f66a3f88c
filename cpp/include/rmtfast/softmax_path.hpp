// A linear head for k classes in one call. `labels` is as for Robust::classifier, which also keeps
// its solver from call to call.
#pragma once

#include "rmtfast/robust_path.hpp"

namespace rmtfast {

enum class Multiclass {
  softmax,          // ℓ = ln Σ_c exp s_c − s_y
  one_against_rest  // ℓ = Σ_c ln(1 + exp ∓s_c), with − for c = y.
};

inline LossPtr multiclass_loss(Multiclass loss) {
  return loss == Multiclass::softmax ? softmax_loss() : logistic_loss();
}

inline RobustPath softmax_path(const Data& X, const IndexVector& labels, VectorRef z = Vector(),
                               const RobustOptions& options = {},
                               Multiclass loss = Multiclass::softmax) {
  return robust_path(Robust::classifier(X, labels, multiclass_loss(loss), options), z);
}

// One z.
inline RobustFit softmax_fit(const Data& X, const IndexVector& labels, double z,
                             const RobustOptions& options = {},
                             Multiclass loss = Multiclass::softmax) {
  return softmax_path(X, labels, Vector::Constant(1, z), options, loss).best;
}

// Fits without leave-one-out. `start` is empty, or B above b for the largest z.
inline RobustFits softmax_fits(const Data& X, const IndexVector& labels, VectorRef z,
                               const RobustOptions& options = {},
                               Multiclass loss = Multiclass::softmax, MatrixRef start = {}) {
  return Robust::classifier(X, labels, multiclass_loss(loss), options).fits(z, start);
}

}  // namespace rmtfast
