// Weighted sums of squares and products, in one pass over the samples.
#pragma once

#include "data/centring.hpp"
#include "rmtfast/data.hpp"

namespace rmtfast::sample {

// With A = √w (X − x_mean) and B = √w (Y − y_mean). Uncentred, both means are zero.
struct Scatter {
  Index count = 0;    // Rows of positive weight.
  double weight = 0;  // Σw
  Mean x_mean, y_mean;
  Matrix gram;     // lower(AᵀA), or lower(AAᵀ) on the rows' side.
  Matrix cross;    // AᵀB, or B itself on the rows' side.
  Vector squares;  // The diagonal of BᵀB.
  // Bounds on what has been subtracted from `gram` and `squares`: its rounding errors stay behind.
  double cancelled = 0, cancelled_squares = 0;

  static Scatter empty(Index p, Index d);
  // Adds (sign 1) or removes (sign −1) other rows, on the columns' side.
  void merge(const Scatter& other, int sign);
};

// The p×p side and the n×n side. `weights` may be empty. Products are in T. A NaN or an infinity
// in X is refused; a float that overflows only leaves `gram` not finite.
template <class T>
Scatter column_scatter(const Data& X, MatrixRef Y, const Vector& weights, bool centred);
template <class T>
Scatter row_scatter(const Data& X, MatrixRef Y, const Vector& weights, bool centred);

// The rows' side of the listed rows alone, from that of all. X, Y and `weights` hold those rows.
// The result's `gram` is centred on the old mean, which differs only along √w.
Scatter row_scatter_of_part(const Scatter& all, const IndexVector& rows, const Data& X, MatrixRef Y,
                            const Vector& weights, bool centred);

}  // namespace rmtfast::sample
