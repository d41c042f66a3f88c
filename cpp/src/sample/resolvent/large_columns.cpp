#include "sample/resolvent/large_columns.hpp"

#include <algorithm>

#include "data/design.hpp"
#include "data/source.hpp"
#include "data/sparse.hpp"

namespace rmtfast::sample {
namespace {

// A column loses about as many digits as this ratio of squares has.
constexpr double kLargeSquare = 1e4;

class WithoutColumns : public SourceOf<WithoutColumns> {
 public:
  WithoutColumns(Data X, IndexVector columns)
      : SourceOf(X.source().layout()), X_(std::move(X)), columns_(std::move(columns)) {}

  template <class T>
  void fill(Rows rows, Index col, View<T> out) const {
    X_.source().read(rows, col, out);
    for (const Index j : columns_) {
      if (j < col || j >= col + out.cols()) continue;
      for (Index i = 0; i < out.rows(); ++i) out(i, j - col) = 0;
    }
  }

 private:
  Data X_;
  IndexVector columns_;
};

// Values that a sparse X repeats are not added first, which is near enough to judge by.
Vector squared_column_norms(const Data& X) {
  Vector squares = Vector::Zero(X.cols());
  if (const std::optional<StoredRows> stored = stored_rows(X)) {
    for (const Index i : stored->rows)
      for (Index k = stored->starts[i]; k < stored->starts[i + 1]; ++k)
        squares[stored->columns[k]] += stored->values[k] * stored->values[k];
    return squares;
  }
  Panel<double> panel;
  for_each_panel(X.cols(), X.rows(), [&](Index first, Index count) {
    const View<double> block = Design{X}.read_cols(first, count, panel);
    squared_row_norms<double>(block.transpose(), squares.data() + first);
  });
  return squares;
}

}  // namespace

IndexVector large_columns(const Data& X, double z, double n) {
  const Index rows = X.rows();
  if (rows == 0) return {};
  const Vector squares = squared_column_norms(X);
  if (!squares.allFinite()) return {};
  Vector ranked = squares;
  std::nth_element(ranked.begin(), ranked.begin() + rows, ranked.end(), std::greater<>());
  const double floor = n * z + ranked[rows] + ranked.tail(X.cols() - rows).sum() / rows;
  std::vector<Index> large;
  for (Index j = 0; j < X.cols(); ++j)
    if (squares[j] > kLargeSquare * floor) large.push_back(j);
  return Eigen::Map<const IndexVector>(large.data(), large.size());
}

Data without_columns(Data X, IndexVector columns) {
  return Data(std::make_shared<WithoutColumns>(std::move(X), std::move(columns)));
}

}  // namespace rmtfast::sample
