#include "sample/robust/large_columns.hpp"

#include <vector>

#include "data/squares.hpp"

namespace rmtfast::robust {
namespace {

// Ratios of variances. Once some column is beyond the first, all beyond the second are large.
constexpr double kHarmfulRatio = 1e6, kHarmlessRatio = 1e3;

class ZeroedColumns : public Source {
 public:
  ZeroedColumns(Data X, IndexVector columns)
      : Source(X.source().layout()), X_(std::move(X)), columns_(std::move(columns)) {}

  void read(Rows rows, Index col, View<double> out) const override { fill(rows, col, out); }
  void read(Rows rows, Index col, View<float> out) const override { fill(rows, col, out); }

 private:
  template <class T>
  void fill(Rows rows, Index first, View<T> out) const {
    X_.source().read(rows, first, out);
    for (const Index j : columns_)
      if (first <= j && j < first + out.cols()) out.eigen().col(j - first).setZero();
  }

  Data X_;
  IndexVector columns_;
};

}  // namespace

// It takes n columns to span the n rows, so the n-th largest sets the least scale of XXᵀ.
IndexVector large_columns(const Vector& variances, Index rows) {
  std::vector<double> varying;
  for (const double variance : variances)
    if (variance > kLeastSquare) varying.push_back(variance);
  if (varying.empty()) return {};
  const auto least = varying.begin() + (std::min<Index>(rows, varying.size()) - 1);
  std::nth_element(varying.begin(), least, varying.end(), std::greater<>());
  if (variances.maxCoeff() <= kHarmfulRatio * *least) return {};
  std::vector<Index> large;
  for (Index j = 0; j < variances.size(); ++j)
    if (variances[j] > kHarmlessRatio * *least) large.push_back(j);
  return Eigen::Map<const IndexVector>(large.data(), large.size());
}

Matrix read_columns(const Design& X, const IndexVector& columns) {
  Matrix values(X.rows(), columns.size());
  for (Index k = 0; k < columns.size(); ++k) X.read<double>(0, columns[k], values.middleCols(k, 1));
  return values;
}

Design without_columns(Design X, const IndexVector& columns) {
  if (columns.size() == 0) return X;
  X.X = Data(std::make_shared<const ZeroedColumns>(X.X, columns));
  if (X.centre.size())
    for (const Index j : columns) X.centre[j] = 0;
  return X;
}

}  // namespace rmtfast::robust
