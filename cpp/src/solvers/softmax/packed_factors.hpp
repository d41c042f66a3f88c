// A lower triangular factor M for each class, laid out so that MᵀMv reads it once, in order: in
// panels of 16 rows, each stored by columns and padded with zeros.
#pragma once

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast::softmax {

template <class T>
class PackedFactors {
 public:
  PackedFactors(Index order, Index classes) : order_(order), panels_((order + kRows - 1) / kRows) {
    const Index size = kRows * kRows * panels_ * (panels_ + 1) / 2;
    require_memory(1.0 * sizeof(T) * size * classes,
                   join("a ", order, " x ", order, " factor for each of ", classes, " classes"));
    packed_.setZero(size, classes);
  }

  // Reads lower(M).
  void store(Index c, const MatrixOf<T>& M) {
    T* column = &packed_(0, c);
    for (Index top = 0; top < order_; top += kRows) {
      const Index end = std::min(top + kRows, order_);
      for (Index j = 0; j < end; ++j) {
        const Index first = std::max(top, j);
        std::copy_n(&M(first, j), end - first, column + kRows * j + first - top);
      }
      column += kRows * (top + kRows);
    }
  }

  // Replaces each column v by its class's MᵀMv.
  void apply(Matrix& columns) const {
    const Index grain = 1 + (Index{1} << 19) / packed_.rows();
    parallel_for(packed_.cols(), grain, [&](Index begin, Index end) {
      VectorOf<T> given = VectorOf<T>::Zero(kRows * panels_);
      Eigen::Matrix<T, kLanes, Eigen::Dynamic> sums(kLanes, given.size());
      for (Index c = begin; c < end; ++c) {
        const double size = columns.col(c).cwiseAbs().maxCoeff();
        if (!std::isnormal(size)) continue;
        given.head(order_) = (columns.col(c) / size).template cast<T>();
        sums.setZero();
        simd::run([&] { add_products(&packed_(0, c), given.data(), sums.data()); });
        columns.col(c) = size * sums.leftCols(order_).colwise().sum().template cast<double>();
      }
    });
  }

 private:
  static constexpr Index kLanes = 8, kRows = 2 * kLanes;

  // Entry j of MᵀMv is left as kLanes terms, from sums[kLanes·j] on.
  void add_products(const T* panel, const T* v, T* sums) const {
    for (Index length = kRows; length <= kRows * panels_; length += kRows) {
      // Even and odd columns add up apart, to hide the latency of an addition.
      T even[kRows] = {}, odd[kRows] = {};
      for (Index j = 0; j < length; j += 2) {
        const T* column = panel + kRows * j;
#pragma omp simd
        for (Index i = 0; i < kRows; ++i) {
          even[i] += column[i] * v[j];
          odd[i] += column[kRows + i] * v[j + 1];
        }
      }
      T Mv[kRows];
      for (Index i = 0; i < kRows; ++i) Mv[i] = even[i] + odd[i];
      for (Index j = 0; j < length; ++j) {
        const T* column = panel + kRows * j;
#pragma omp simd
        for (Index i = 0; i < kLanes; ++i)
          sums[kLanes * j + i] += column[i] * Mv[i] + column[kLanes + i] * Mv[kLanes + i];
      }
      panel += kRows * length;
    }
  }

  Index order_, panels_;
  MatrixOf<T> packed_;  // A column for each class.
};

}  // namespace rmtfast::softmax
