// Centring and weighting of blocks of samples, in double whatever the block's type.
#pragma once

#include "rmtfast/types.hpp"

namespace rmtfast {

// block(i, j) = scale · row_scale[i] · (block(i, j) − centre[j]). Either array may be null.
template <class T>
void shift_and_scale(View<T> block, const double* centre, const double* row_scale,
                     double scale = 1);

// Σ_i weights[i] · block(i, ·); null weights are ones.
template <class T>
Vector column_sums(View<const T> block, const double* weights);

// A mean to twice the working precision, value + remainder, so that data far from the origin
// can be centred to the precision of their spread.
struct Mean {
  Vector value, remainder;

  static Mean zero(Index size) { return {Vector::Zero(size), Vector::Zero(size)}; }
  Vector operator-(const Mean& other) const {
    return (value - other.value) + (remainder - other.remainder);
  }
  void operator+=(const Vector& step);
};

// Replaces row i by roots[i] · (row − mean), and returns that mean under the weights roots².
// Null roots are ones.
template <class T>
Mean centre_rows(View<T> block, const double* roots);

}  // namespace rmtfast
