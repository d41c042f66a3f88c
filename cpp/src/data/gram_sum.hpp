// lower(Σ FFᵀ) over panels F, multiplied in T and summed in double.
#pragma once

#include <cmath>

#include "base/blas_threads.hpp"
#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "linalg/blas.hpp"

namespace rmtfast {

template <class T>
class GramSum {
 public:
  explicit GramSum(Index order) {
    require_memory((kSingle ? 12.0 : 8.0) * order * order,
                   join("a ", order, " x ", order, " Gram matrix"));
    sum_.resize(order, order);
    parallel_for(order, kColumnsPerChunk,
                 [&](Index begin, Index end) { sum_.middleCols(begin, end - begin).setZero(); });
    if (kSingle) part_.resize(order, order);
  }

  // Also sets FB, if there is a B.
  void add(View<const T> F, View<const T> B = {}, View<T> FB = {}) {
    const Index order = F.rows(), strips = strip_count(order, F.cols());
    // Strips of columns that hold equal parts of the triangle.
    const auto edge = [&](Index strip) {
      return order - static_cast<Index>(order * std::sqrt(1 - 1.0 * strip / strips));
    };
    const T kept = kSingle && terms_ == 0 ? 0 : 1;
    parallel_tasks(strips, [&](Index strip) {
      const Index first = edge(strip), end = edge(strip + 1), width = end - first;
      const View<const T> own = F.middleRows(first, width);
      linalg::syrk<T>(1, own, kept, target().block(first, first, width, width));
      if (end < order) {
        linalg::gemm<T>(1, F.middleRows(end, order - end), own.transpose(), kept,
                        target().block(end, first, order - end, width));
      }
      const Index row = order * strip / strips, rows = order * (strip + 1) / strips - row;
      if (B.size()) linalg::gemm<T>(1, F.middleRows(row, rows), B, 0, FB.middleRows(row, rows));
    });
    if (kSingle && (terms_ += F.cols()) >= kLongestSingleSum) flush();
  }

  Matrix take() {
    flush();
    return std::move(sum_);
  }

 private:
  static constexpr bool kSingle = std::is_same_v<T, float>;
  static constexpr Index kLongestSingleSum = 4096, kColumnsPerChunk = 512;

  // One for each thread, each on one BLAS thread, unless the narrowest would be too narrow for
  // that.
  static Index strip_count(Index order, Index terms) {
    constexpr Index kOrderPerStrip = 256, kLeastTerms = 64;
    const Index threads = thread_count();
    const bool pays = order >= kOrderPerStrip * threads && terms >= kLeastTerms;
    return pays && blas_threads_controllable() ? threads : 1;
  }

  View<T> target() {
    if constexpr (kSingle) {
      return part_;
    } else {
      return sum_;
    }
  }

  void flush() {
    const Index order = sum_.rows();
    parallel_for(terms_ ? order : 0, kColumnsPerChunk, [&](Index begin, Index end) {
      for (Index j = begin; j < end; ++j)
        sum_.col(j).tail(order - j) += part_.col(j).tail(order - j).template cast<double>();
    });
    terms_ = 0;
  }

  Matrix sum_;
  MatrixOf<T> part_;
  Index terms_ = 0;
};

}  // namespace rmtfast
