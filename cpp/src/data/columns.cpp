#include "data/columns.hpp"

#include <algorithm>

#include "base/checks.hpp"
#include "data/centring.hpp"
#include "data/design.hpp"
#include "data/source.hpp"
#include "data/sparse.hpp"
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

  bool is_sparse() const override { return X_.is_sparse(); }
  void append_entries(Index row, std::vector<Entry>& out) const override {
    const std::size_t first = out.size();
    X_.source().append_entries(row, out);
    for (std::size_t k = first; k < out.size(); ++k) out[k].value *= factors_[out[k].column];
  }
  Vector offsets() const override {
    const Vector own = X_.source().offsets();
    return factors_.cwiseProduct(own.size() ? Vector(own - centre_) : Vector(-centre_));
  }

 private:
  Data X_;
  Vector centre_, factors_;
};

// Σ shares·A and Σ shares·A², column by column.
std::pair<Vector, Vector> sums_and_squares(const Design& A, const Vector& shares) {
  const Vector roots = shares.cwiseSqrt();
  if (const auto sparse = SparseDesign::of({A.X, A.centre, roots}))
    return {sparse->multiply_transposed(roots), sparse->column_squares()};
  Vector sums = Vector::Zero(A.cols()), squares = sums;
  Panel<double> panel;
  constexpr Index strip = 8192;  // Keeps a panel small however wide X is.
  for (Index col = 0; col < A.cols(); col += strip) {
    const Index width = std::min(strip, A.cols() - col);
    for_each_panel(A.rows(), width, [&](Index first, Index count) {
      const View<double> block = panel.shape(count, width, A.row_major());
      A.read(first, col, block);
      sums.segment(col, width) += column_sums<double>(block, shares.data() + first);
      const View<double> lines = A.row_major() ? block.transpose() : block;
      for (Index j = 0; j < lines.cols(); ++j)
        for (Index i = 0; i < lines.rows(); ++i) lines(i, j) *= lines(i, j);
      squares.segment(col, width) += column_sums<double>(block, shares.data() + first);
    });
  }
  return {sums, squares};
}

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
  const auto [drift, squares] = sums_and_squares(centred, shares);
  require_finite_squares("X", X, squares.sum());
  require_no_underflow("X", X, about_mean, squares.sum());
  if (!about_mean) return {centred.centre, squares};
  ColumnMoments moments{centred.centre + drift, squares - drift.cwiseAbs2()};
  for (Index j = 0; j < X.cols(); ++j) {
    if (moments.variance[j] <= 1e-30 * moments.mean[j] * moments.mean[j]) moments.variance[j] = 0;
  }
  return moments;
}

// It takes n columns to span the n rows, so the n-th largest sets the least scale of XXᵀ.
IndexVector dominant_columns(const Vector& variances, Index rows, double harmful, double harmless) {
  std::vector<double> varying;
  for (const double variance : variances)
    if (variance > kLeastSquare) varying.push_back(variance);
  if (varying.empty()) return {};
  const auto least = varying.begin() + (std::min<Index>(rows, varying.size()) - 1);
  std::nth_element(varying.begin(), least, varying.end(), std::greater<>());
  if (variances.maxCoeff() <= harmful * *least) return {};
  std::vector<Index> large;
  for (Index j = 0; j < variances.size(); ++j)
    if (variances[j] > harmless * *least) large.push_back(j);
  return Eigen::Map<const IndexVector>(large.data(), large.size());
}

Matrix read_columns(const Design& X, const IndexVector& columns) {
  Matrix values(X.rows(), columns.size());
  for (Index k = 0; k < columns.size(); ++k) X.read<double>(0, columns[k], values.middleCols(k, 1));
  return values;
}

Data without_columns(Data X, const IndexVector& columns) {
  if (columns.size() == 0) return X;
  const Index p = X.cols();
  Vector factors = Vector::Ones(p);
  for (const Index j : columns) factors[j] = 0;
  return Data(std::make_shared<Standardised>(std::move(X), Vector::Zero(p), factors));
}

Design without_columns(Design X, const IndexVector& columns) {
  X.X = without_columns(std::move(X.X), columns);
  if (X.centre.size())
    for (const Index j : columns) X.centre[j] = 0;
  return X;
}

}  // namespace rmtfast
