#include "linalg/column_moments.hpp"

#include "linalg/centring.hpp"
#include "linalg/checks.hpp"
#include "linalg/design.hpp"

namespace rmtfast::linalg {

ColumnMoments column_moments(const Data& X, const Vector& weights) {
  require_samples("X", X);
  require_weights(weights, X.rows());
  Vector shares = Vector::Ones(X.rows());
  if (weights.size()) shares = weights / weights.maxCoeff();
  shares /= shares.sum();
  const Design centred{X, multiply_transposed(Design{X}, shares).col(0)};

  // What rounding left of the mean shows as a drift of the centred columns.
  Vector drift = Vector::Zero(X.cols()), squares = drift;
  Panel<double> panel;
  for_each_panel(X.rows(), X.cols(), [&](Index first, Index count) {
    const View<double> block = centred.read_rows(first, count, panel);
    drift += column_sums<double>(block, shares.data() + first);
    const View<double> lines = centred.row_major() ? block.transpose() : block;
    for (Index j = 0; j < lines.cols(); ++j)
      for (Index i = 0; i < lines.rows(); ++i) lines(i, j) *= lines(i, j);
    squares += column_sums<double>(block, shares.data() + first);
  });

  if (!squares.allFinite()) require_finite_data("X", X);
  require(squares.allFinite(),
          "X must be small enough for its squares to fit in a float64: rescale it");
  ColumnMoments moments{centred.centre + drift, squares - drift.cwiseAbs2()};
  for (Index j = 0; j < X.cols(); ++j) {
    if (moments.variance[j] <= 1e-30 * moments.mean[j] * moments.mean[j]) moments.variance[j] = 0;
  }
  return moments;
}

}  // namespace rmtfast::linalg
