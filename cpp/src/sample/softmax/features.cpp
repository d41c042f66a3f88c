// Equation (S7).
#include "sample/softmax/features.hpp"

#include "base/checks.hpp"
#include "data/column_moments.hpp"
#include "data/squares.hpp"
#include "linalg/inverse_factor.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast::softmax {
namespace {

constexpr double kMostHeldBytes = 1 << 30;
// In a Gram matrix, a column of this many times the others' variance would round them away.
constexpr double kLargeVariance = 1e4;

// Fewer than n: any n columns span all that the rows can tell apart.
IndexVector large_columns(const Vector& variances, Index n) {
  std::vector<double> varying;
  for (const double variance : variances)
    if (variance > 0) varying.push_back(variance);
  if (varying.empty()) return {};
  const auto last = varying.begin() + std::min<Index>(n, varying.size()) - 1;
  std::nth_element(varying.begin(), last, varying.end(), std::greater<>());
  const IndexVector is_large = (variances.array() > kLargeVariance * *last).cast<Index>();
  return sample::rows_by_label(is_large)[true];
}

}  // namespace

Features::Features(const sample::TrainingSet& set)
    : given_{set.X}, intercept_(set.intercept), source_(set.X) {
  ColumnMoments moments = column_moments(set.X, set.weights, intercept_);
  given_.centre = moments.mean;
  variances_ = moments.variance;
  if (set.X.cols() > set.rows()) {
    compress();
    moments = column_moments(source_, set.weights, intercept_);
  }
  centre_ = moments.mean;
  inverse_scale_ =
      (moments.variance.array() > kLeastSquare).select(moments.variance.array().rsqrt(), 1);
  penalty_ = Vector::Zero(source_.cols() + intercept_);
  penalty_.head(source_.cols()) = inverse_scale_.cwiseAbs2();
}

void Features::compress() {
  const Index n = given_.rows();
  large_ = large_columns(variances_, n);
  require_memory(24.0 * n * (n + large_.size()), join("a ", n, " x ", n, " Gram matrix"));
  compressed_ = Matrix::Zero(n, large_.size() + n);
  Matrix gram = Matrix::Zero(n, n);
  Panel<double> panel;
  Index next = 0;
  for_each_panel(given_.cols(), n, [&](Index first, Index count) {
    const View<double> columns = given_.read_cols(first, count, panel);
    for (; next < large_.size() && large_[next] < first + count; ++next)
      for (Index i = 0; i < n; ++i)
        std::swap(compressed_(i, next), columns(i, large_[next] - first));
    linalg::syrk(1, columns, 1, gram);
  });
  // A row of zeros needs a pivot too.
  gram.diagonal() = gram.diagonal().cwiseMax(gram.trace() > 0 ? 1e-30 * gram.trace() : 1e-30);
  gram.diagonal() *= 1 + 1e-14;
  linalg::InverseFactor factor;
  factor.compute(n, [&](Matrix& lower) { lower = gram; });
  for (Index j = 0; j < n; ++j)
    compressed_.col(large_.size() + j).tail(n - j) = factor.lower().col(j).tail(n - j);
  source_ = Data(View<const double>(compressed_));
}

template <>
const MatrixOf<float>& Features::held() const {
  return floats_;
}
template <>
const Matrix& Features::held() const {
  return doubles_;
}

template <class T>
void Features::hold() {
  if (held<T>().size()) return;
  floats_.resize(0, 0);
  doubles_.resize(0, 0);
  if (1.0 * sizeof(T) * rows() * size() > kMostHeldBytes) return;
  MatrixOf<T> all(size(), rows());
  parallel_for(rows(), 1 + (1 << 19) / size(), [&](Index begin, Index end) {
    gather<T>({begin}, all.middleCols(begin, end - begin));
  });
  if constexpr (std::is_same_v<T, float>) {
    floats_ = std::move(all);
  } else {
    doubles_ = std::move(all);
  }
}

template <class T>
View<const T> Features::block(Index first, Index count, Panel<T>& panel) const {
  if (held<T>().size()) return held<T>().middleCols(first, count);
  const View<T> out = panel.shape(size(), count);
  gather({first}, out);
  return out;
}

// Rows are read and centred in double, a few at a time, so that a large mean costs no digits.
template <class T>
void Features::gather(Rows rows, View<T> out) const {
  if (held<T>().size()) {
    for (Index i = 0; i < out.cols(); ++i) std::copy_n(&held<T>()(0, rows[i]), size(), &out(0, i));
    return;
  }
  constexpr Index few = 32;
  const Index width = source_.cols();
  const double *centre = centre_.data(), *inverse_scale = inverse_scale_.data();
  Matrix raw(width, few);
  for (Index first = 0; first < out.cols(); first += few) {
    const Index count = std::min(few, out.cols() - first);
    source_.source().read({rows.first + first, rows.listed ? rows.listed + first : nullptr}, 0,
                          View<double>(raw.leftCols(count)).transpose());
    for (Index i = 0; i < count; ++i) {
      const double* from = &raw(0, i);
      T* to = &out(0, first + i);
      simd::run([=] {
#pragma omp simd
        for (Index j = 0; j < width; ++j) to[j] = T((from[j] - centre[j]) * inverse_scale[j]);
      });
      if (intercept_) to[width] = 1;
    }
  }
}

Matrix Features::coefficients(const Matrix& coordinates) const {
  const Index p = given_.cols(), n = rows(), k = coordinates.cols();
  Matrix coef = inverse_scale_.asDiagonal() * coordinates.topRows(source_.cols());
  Matrix result = Matrix::Zero(p + 1, k);
  if (intercept_) result.row(p) = coordinates.bottomRows(1);
  if (compressed_.size()) {
    for (Index c = 0; c < k; ++c) result(p, c) -= centre_.dot(coef.col(c));
    linalg::trsm(linalg::Triangle::upper, compressed_.rightCols(n).transpose(), coef.bottomRows(n));
    Matrix wide = multiply_transposed(given_, coef.bottomRows(n));
    for (Index j = 0; j < large_.size(); ++j) wide.row(large_[j]) = coef.row(j);
    coef = std::move(wide);
  }
  result.topRows(p) = coef;
  for (Index c = 0; c < k; ++c) result(p, c) -= given_.centre.dot(coef.col(c));
  return result;
}

Matrix Features::coordinates(MatrixRef coefficients) const {
  const Index p = given_.cols(), n = rows(), k = coefficients.cols();
  Matrix coef = coefficients.eigen().topRows(p);
  Vector intercept(k);
  for (Index c = 0; c < k; ++c) intercept[c] = coefficients(p, c) + given_.centre.dot(coef.col(c));
  if (compressed_.size()) {
    Matrix narrow = Matrix::Zero(source_.cols(), k);
    for (Index j = 0; j < large_.size(); ++j) narrow.row(j).swap(coef.row(large_[j]));
    narrow.bottomRows(n) = multiply(given_, coef);
    linalg::trsm(linalg::Triangle::lower, compressed_.rightCols(n), narrow.bottomRows(n));
    coef = std::move(narrow);
    for (Index c = 0; c < k; ++c) intercept[c] += centre_.dot(coef.col(c));
  }
  Matrix result(size(), k);
  result.topRows(coef.rows()) = inverse_scale_.cwiseInverse().asDiagonal() * coef;
  if (intercept_) result.bottomRows(1) = intercept.transpose();
  return result;
}

#define RMTFAST_INSTANTIATE(T)                                              \
  template void Features::hold<T>();                                        \
  template View<const T> Features::block<T>(Index, Index, Panel<T>&) const; \
  template void Features::gather<T>(Rows, View<T>) const;
RMTFAST_INSTANTIATE(float)
RMTFAST_INSTANTIATE(double)
#undef RMTFAST_INSTANTIATE

}  // namespace rmtfast::softmax
