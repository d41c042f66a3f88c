#include "solvers/resolvent/large_columns.hpp"

#include <algorithm>

#include "data/design.hpp"
#include "data/sparse.hpp"

namespace rmtfast::sample {
namespace {

// A column loses about as many digits as this ratio of squares has.
constexpr double kLargeSquare = 1e4;

// Values that a sparse X repeats are not added first, which is near enough to judge by.
Vector squared_column_norms(const Data& X) {
  Vector squares = Vector::Zero(X.cols());
  if (X.is_sparse() && X.source().offsets().size() == 0) {
    for_each_entry(
        X, [&](Index, Source::Entry entry) { squares[entry.column] += entry.value * entry.value; });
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

}  // namespace rmtfast::sample
