#include "data/column_moments.hpp"

#include "base/checks.hpp"
#include "data/centring.hpp"
#include "data/design.hpp"
#include "data/source.hpp"
#include "data/squares.hpp"

namespace rmtfast {
namespace {

class Standardised : public SourceOf<Standardised> {
 public:
  Standardised(Data X, Vector centre, Vector factors)
      : SourceOf(X.source().layout()),
        X_(std::move(X)),
        centre_(std::move(centre)),
        factors_(std::move(factors)) {}

  template <class T>
  void fill(Rows rows, Index col, View<T> out) const {
    X_.source().read(rows, col, out);
    shift_and_scale(out, centre_.data() + col, nullptr);
    shift_and_scale(out.transpose(), nullptr, factors_.data() + col);
  }

 private:
  Data X_;
  Vector centre_, factors_;
};

}  // namespace

Data standardised(Data X, Vector centre, const Vector& scale) {
  require(centre.size() == X.cols() && scale.size() == X.cols(),
          "centre and scale must have one value for each of the ", X.cols(), " columns of X");
  require_positive("scale", scale);
  return Data(
      std::make_shared<Standardised>(std::move(X), std::move(centre), scale.cwiseInverse()));
}

ColumnMoments column_moments(const Data& X, const Vector& weights, bool about_mean) {
  require_samples("X", X);
  require_weights(weights, X.rows());
  Vector shares = Vector::Ones(X.rows());
  if (weights.size()) shares = weights / weights.maxCoeff();
  shares /= shares.sum();
  Design centred{X, Vector::Zero(X.cols())};
  if (about_mean) centred.centre = multiply_transposed(Design{X}, shares);

  // What rounding left of the mean shows as a drift of the centred columns.
  Vector drift = Vector::Zero(X.cols()), squares = drift;
  Panel<double> panel;
  constexpr Index strip = 8192;  // Keeps a panel small however wide X is.
  for (Index col = 0; col < X.cols(); col += strip) {
    const Index width = std::min(strip, X.cols() - col);
    for_each_panel(X.rows(), width, [&](Index first, Index count) {
      const View<double> block = panel.shape(count, width, centred.row_major());
      centred.read(first, col, block);
      drift.segment(col, width) += column_sums<double>(block, shares.data() + first);
      const View<double> lines = centred.row_major() ? block.transpose() : block;
      for (Index j = 0; j < lines.cols(); ++j)
        for (Index i = 0; i < lines.rows(); ++i) lines(i, j) *= lines(i, j);
      squares.segment(col, width) += column_sums<double>(block, shares.data() + first);
    });
  }

  require_finite_squares("X", X, squares.sum());
  require_no_underflow("X", X, about_mean, squares.sum());
  if (!about_mean) return {centred.centre, squares};
  ColumnMoments moments{centred.centre + drift, squares - drift.cwiseAbs2()};
  for (Index j = 0; j < X.cols(); ++j) {
    if (moments.variance[j] <= 1e-30 * moments.mean[j] * moments.mean[j]) moments.variance[j] = 0;
  }
  return moments;
}

}  // namespace rmtfast
