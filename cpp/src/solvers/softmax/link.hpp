// The loss of a few rows, and its derivatives in their scores. Blocks are rows×k and column-major.
//
// All that the Hessian needs of a fit are its residuals g = π − e_y, which are kept in float:
// unlike π they keep their relative accuracy in a row that is fitted well.
#pragma once

#include <cmath>

#include "rmtfast/softmax_path.hpp"

namespace rmtfast::softmax {

// π(1 − π)
inline double curvature_of(float residual) {
  const double size = std::fabs(residual);
  return size * (1 - size);
}

// Overwrites scores with residuals, and writes each row's loss. Where the classes are problems of
// their own, it adds each one's Σ weights·loss to `by_class`, and otherwise the total to its first
// entry.
template <class T>
void to_residuals(Multiclass loss, const Index* labels, const double* weights, View<T> scores,
                  double* row_losses, double* by_class);

// Multiplies each row of `moves` by the Hessian of its loss.
template <class T>
void apply_curvature(Multiclass loss, const Index* labels, View<const float> residuals,
                     View<T> moves);

// The loss of each row of scores.
Vector row_losses(Multiclass loss, const Index* labels, const Matrix& scores);

}  // namespace rmtfast::softmax
