// A lower triangular factor M for each class, laid out so that MᵀMv reads it once, in order: in
// panels of 16 rows, each stored by columns and padded with zeros.
#pragma once

#include "base/checks.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast::softmax {

template <class T>
class PackedFactors {
 public:
  // No factor's order may exceed this one.
  PackedFactors(Index order, Index classes) {
    const Index panels = (order + kRows - 1) / kRows;
    const Index size = kRows * kRows * panels * (panels + 1) / 2;
    require_memory(1.0 * sizeof(T) * size * classes,
                   join("a ", order, " x ", order, " factor for each of ", classes, " classes"));
    packed_.resize(size, classes);
  }

  // Reads lower(M).
  void store(Index c, const MatrixOf<T>& M) {
    T* column = &packed_(0, c);
    for (Index top = 0; top < M.rows(); top += kRows) {
      const Index end = std::min(top + kRows, M.rows());
      std::fill_n(column, kRows * (top + kRows), T(0));
      for (Index j = 0; j < end; ++j) {
        const Index first = std::max(top, j);
        std::copy_n(&M(first, j), end - first, column + kRows * j + first - top);
      }
      column += kRows * (top + kRows);
    }
  }

  // v = MᵀMv, for the class's factor, which has this order.
  void apply(Index c, Index order, T* v) const {
    const Index padded = (order + kRows - 1) / kRows * kRows;
    VectorOf<T> given = VectorOf<T>::Zero(padded);
    std::copy_n(v, order, given.data());
    using Sums = Eigen::Matrix<T, kLanes, Eigen::Dynamic>;
    Sums sums = Sums::Zero(kLanes, padded);
    simd::run([&] { add_products(&packed_(0, c), padded, given.data(), sums.data()); });
    for (Index j = 0; j < order; ++j) v[j] = sums.col(j).sum();
  }

 private:
  static constexpr Index kLanes = 8, kRows = 2 * kLanes;

  // Entry j of MᵀMv is left as kLanes terms, from sums[kLanes·j] on.
  void add_products(const T* panel, Index padded, const T* v, T* sums) const {
    for (Index length = kRows; length <= padded; length += kRows) {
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

  MatrixOf<T> packed_;  // A column for each class.
};

}  // namespace rmtfast::softmax
