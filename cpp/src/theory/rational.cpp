#include "theory/rational.hpp"

#include <algorithm>
#include <limits>

#include "linalg/lapack.hpp"

namespace rmtfast::theory {

Matrix interpolate_rationally(const Vector& nodes, const Matrix& values, const Matrix& weights,
                              const Vector& points) {
  // The fewer the components, the more samples it takes to determine β.
  const Index components = values.rows(), period = std::clamp<Index>(components / 3, 2, 5);
  std::vector<Index> support, fitted;
  for (Index j = 0; j < nodes.size(); ++j) {
    (j % period == 1 && j + 1 < nodes.size() ? fitted : support).push_back(j);
  }
  const Index order = support.size();
  // 1/(z − z_j), scaled to be the same in every decade.
  const auto cauchy = [&](double z, Index j) {
    const double node = nodes[support[j]];
    return std::sqrt(z) * std::sqrt(node) / (z - node);
  };

  Matrix R = Matrix::Zero(order, order), loewner(components, order);
  for (const Index i : fitted) {
    for (Index j = 0; j < order; ++j) {
      loewner.col(j) = (values.col(i) - values.col(support[j])).cwiseProduct(weights.col(i)) *
                       cauchy(nodes[i], j);
    }
    linalg::append_rows_to_qr(R, loewner);
  }
  const Vector lengths = R.colwise().norm().cwiseMax(std::numeric_limits<double>::epsilon());
  for (Index j = 0; j < order; ++j) R.col(j) /= lengths[j];
  if (!R.allFinite()) return Matrix::Constant(components, points.size(), std::nan(""));
  const Vector beta =
      linalg::svd(std::move(R)).Vt.row(order - 1).transpose().cwiseQuotient(lengths);

  Matrix basis = Matrix::Zero(nodes.size(), points.size());
  for (Index i = 0; i < points.size(); ++i) {
    for (Index j = 0; j < order; ++j) basis(support[j], i) = beta[j] * cauchy(points[i], j);
    basis.col(i) /= basis.col(i).sum();
  }
  return linalg::product(values, basis);
}

}  // namespace rmtfast::theory
