#include "search/rational_interpolation.hpp"

#include <algorithm>

#include "base/constants.hpp"
#include "linalg/lapack.hpp"

namespace rmtfast::search {
namespace {

double size_of(VectorRef group) { return std::max(group.cwiseAbs().maxCoeff(), 1e-300); }

// zᵃ(z + knee)ᵇ, with the whole powers that a function's size follows at both ends of the nodes.
// Dividing by it keeps the function rational and makes it flat, which saves a fifth of the nodes.
class Trend {
 public:
  Trend(const Vector& nodes, const Vector& sizes) : origin_(nodes[0]) {
    const auto rise = [](const Vector& v, Index i, Index j) {
      return std::log(v[j]) - std::log(v[i]);
    };
    const auto power = [&](Index i) {
      return std::round(
          std::clamp(rise(sizes, i, i + 1) / std::max(rise(nodes, i, i + 1), 1e-9), -4.0, 4.0));
    };
    const Index last = nodes.size() - 1;
    a_ = power(0);
    b_ = power(last - 1) - a_;
    const double width = rise(nodes, 0, last);
    if (b_ != 0)
      knee_ = std::exp(std::clamp(((a_ + b_) * width - rise(sizes, 0, last)) / b_, 0.0, width));
  }

  double operator()(double z) const {
    return std::pow(z / origin_, a_) * std::pow(1 + z / origin_ / knee_, b_);
  }

 private:
  double origin_, a_, b_, knee_ = 1;
};

// An error in an entry of `values` counts in proportion to that entry of `weights`.
Matrix barycentric(const Vector& nodes, const Matrix& values, const Matrix& weights,
                   const Vector& points) {
  // The fewer the components, the more samples it takes to determine β.
  const Index components = values.rows(), period = std::clamp<Index>(components / 2, 2, 7);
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
  const Vector lengths = R.colwise().norm().cwiseMax(kEpsilon);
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

}  // namespace

Matrix interpolate_rationally(const Vector& nodes, Matrix values, const std::vector<Index>& groups,
                              const Vector& points) {
  Matrix weights(values.rows(), values.cols());
  std::vector<Trend> trends;
  Vector sizes(nodes.size());
  Index row = 0;
  for (const Index length : groups) {
    for (Index j = 0; j < nodes.size(); ++j) sizes[j] = size_of(values.col(j).segment(row, length));
    const Trend& trend = trends.emplace_back(nodes, sizes);
    for (Index j = 0; j < nodes.size(); ++j) {
      const double scale = trend(nodes[j]);
      values.col(j).segment(row, length) /= scale;
      weights.col(j).segment(row, length).setConstant(scale / sizes[j]);
    }
    row += length;
  }
  Matrix estimates = barycentric(nodes, values, weights, points);
  row = 0;
  for (std::size_t g = 0; g < groups.size(); row += groups[g++]) {
    for (Index i = 0; i < points.size(); ++i)
      estimates.col(i).segment(row, groups[g]) *= trends[g](points[i]);
  }
  return estimates;
}

double grouped_error(VectorRef values, VectorRef estimate, const std::vector<Index>& groups) {
  if (!std::isfinite(values.sum() - estimate.sum())) return kInfinity;
  double error = 0;
  Index row = 0;
  for (const Index length : groups) {
    const auto group = values.segment(row, length);
    error = std::max(
        error, (group - estimate.segment(row, length)).cwiseAbs().maxCoeff() / size_of(group));
    row += length;
  }
  return error;
}

}  // namespace rmtfast::search
