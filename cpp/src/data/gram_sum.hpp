// lower(Σ FFᵀ) over panels F, multiplied in T and summed in double.
#pragma once

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "linalg/by_tasks.hpp"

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
    linalg::syrk_by_tasks<T>(1, F, kSingle && terms_ == 0 ? 0 : 1, target());
    if (B.size()) linalg::gemm_by_tasks<T>(1, F, B, 0, FB);
    if (kSingle && (terms_ += F.cols()) >= kLongestSingleSum) flush();
  }

  Matrix take() {
    flush();
    return std::move(sum_);
  }

 private:
  static constexpr bool kSingle = std::is_same_v<T, float>;
  static constexpr Index kLongestSingleSum = 4096, kColumnsPerChunk = 512;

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
