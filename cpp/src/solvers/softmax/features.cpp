// Equation (S7).
#include "solvers/softmax/features.hpp"

#include <numeric>

#include "base/checks.hpp"
#include "data/columns.hpp"
#include "data/squares.hpp"
#include "linalg/inverse_factor.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast::softmax {
namespace {

constexpr double kMostHeldBytes = 1 << 30;
// In a Gram matrix, a column of this many times the others' variance would round them away.
constexpr double kLargeVariance = 1e4;

}  // namespace

Features::Features(const sample::TrainingSet& set, const fit::Penalty& penalty)
    : given_{set.X}, intercept_(set.intercept), source_(set.X) {
  ColumnMoments moments = column_moments(set.X, set.weights, intercept_);
  given_.centre = moments.mean;
  variances_ = moments.variance.cwiseProduct(penalty.indicator());
  IndexVector free = penalty.free_columns();
  if (set.X.cols() > set.rows()) {
    compress(free);
    std::iota(free.begin(), free.end(), 0);
    moments = column_moments(source_, set.weights, intercept_);
  }
  centre_ = moments.mean;
  inverse_scale_ =
      (moments.variance.array() > kLeastSquare).select(moments.variance.array().rsqrt(), 1);
  penalty_ = Vector::Zero(source_.cols() + intercept_);
  penalty_.head(source_.cols()) = inverse_scale_.cwiseAbs2();
  for (const Index j : free) penalty_[j] = 0;
  if ((sparse_ = SparseDesign::of({standard_columns()}))) sparse_->keep_columns();
}

Data Features::standard_columns() const {
  return standardised(source_, centre_, inverse_scale_.cwiseInverse());
}

Matrix Features::multiply_sparse(const Matrix& B) const {
  Matrix scores = sparse_->multiply(B.topRows(source_.cols()));
  if (intercept_) scores.rowwise() += B.row(source_.cols());
  return scores;
}

Matrix Features::multiply_sparse_transposed(const Matrix& R) const {
  Matrix sums(size(), R.cols());
  sums.topRows(source_.cols()) = sparse_->multiply_transposed(R);
  if (intercept_) sums.bottomRows(1) = R.colwise().sum();
  return sums;
}

// The columns are centred under these shares, so the intercept's 1 is orthogonal to them.
Matrix Features::sparse_gram(const Vector& shares) const {
  Matrix gram = Matrix::Identity(size(), size());
  gram.topLeftCorner(source_.cols(), source_.cols()) =
      column_gram<double>({standard_columns(), {}, shares.cwiseSqrt()});
  return gram;
}

void Features::compress(const IndexVector& free) {
  const Index n = given_.rows();
  const IndexVector dominant = dominant_columns(variances_, n, kLargeVariance, kLargeVariance);
  large_.resize(free.size() + dominant.size());
  large_.head(free.size()) = free;
  large_.tail(dominant.size()) = dominant;
  require_memory(24.0 * n * (n + large_.size()), join("a ", n, " x ", n, " Gram matrix"));
  compressed_ = Matrix::Zero(n, large_.size() + n);
  compressed_.leftCols(large_.size()) = read_columns(given_, large_);
  Matrix gram = row_gram<double>(without_columns(given_, large_));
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
View<const float> Features::held() const {
  return floats_.view();
}
template <>
View<const double> Features::held() const {
  return doubles_.view();
}

Stripes Features::stripes(Index width) const {
  constexpr Index kCachedNumbers = 1 << 17, kLongestPanel = 512;
  const Index shortest = std::clamp<Index>(width, 64, kLongestPanel);
  const Index longest = std::clamp(kCachedNumbers / size(), shortest, kLongestPanel);
  return {rows(), {1.0 * size() * width, 1.0 * size() + width, 1.0 * size() * width, longest}};
}

template <class T>
void Features::hold() {
  if (held<T>().size() || sparse_) return;
  floats_ = {};
  doubles_ = {};
  if (1.0 * sizeof(T) * rows() * size() > kMostHeldBytes) return;
  AlignedColumns<T> all(size(), rows());
  parallel_for(rows(), 1 + (1 << 19) / size(), [&](Index begin, Index end) {
    gather<T>({begin}, all.view().middleCols(begin, end - begin));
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
