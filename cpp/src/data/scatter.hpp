// Weighted sums of squares and products, in one pass over the samples. Throughout,
// A = √w (X − x_mean) and B = √w (Y − y_mean). Without an intercept, both means are zero.
#pragma once

#include "data/centring.hpp"
#include "data/training_set.hpp"

namespace rmtfast::sample {

inline bool is_constant(double variance, double mean) { return variance <= 1e-28 * mean * mean; }

// The p×p side.
struct Scatter {
  Index count = 0;    // Rows of positive weight.
  double weight = 0;  // Σw
  Mean x_mean, y_mean;
  Matrix gram;     // lower(AᵀA)
  Matrix cross;    // AᵀB
  Vector squares;  // The diagonal of BᵀB.
  // Bounds on what has been subtracted from `gram` and `squares`: its rounding errors stay behind.
  double cancelled = 0, cancelled_squares = 0;

  static Scatter empty(Index p, Index d);
  // Adds (sign 1) or removes (sign −1) other rows.
  void merge(const Scatter& other, int sign);
};

// The n×n side.
struct RowGram {
  Mean x_mean;
  Matrix gram;          // lower(AAᵀ)
  Vector squares = {};  // The diagonal of AᵀA.
};

// Products are in T. A NaN or an infinity in X is refused; a float that overflows only leaves
// `gram` not finite.
template <class T>
Scatter column_scatter(const TrainingSet& set);
template <class T>
RowGram row_scatter(const TrainingSet& set);

// The scatter of each class about its own mean.
std::map<Index, Scatter> class_scatters(const TrainingSet& set, const IndexVector& labels);

// Turns the rows of `block` into those of A or B, and returns their mean. Null roots are ones.
template <class T>
Mean centre_and_weigh(View<T> block, const double* roots, bool centred) {
  if (centred) return centre_rows(block, roots);
  shift_and_scale(block, nullptr, roots);
  return Mean::zero(block.cols());
}

}  // namespace rmtfast::sample
