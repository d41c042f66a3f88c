// lower(Σ FFᵀ) over panels F, multiplied in T and summed in double.
#pragma once

#include "base/checks.hpp"
#include "linalg/blas.hpp"

namespace rmtfast {

template <class T>
class GramSum {
 public:
  explicit GramSum(Index order) {
    require_memory((kSingle ? 12.0 : 8.0) * order * order,
                   join("a ", order, " x ", order, " Gram matrix"));
    sum_.setZero(order, order);
    if (kSingle) part_.resize(order, order);
  }

  void add(View<const T> F) {
    if constexpr (kSingle) {
      linalg::syrk<T>(1, F, terms_ ? 1 : 0, part_);
      if ((terms_ += F.cols()) >= kLongestSingleSum) flush();
    } else {
      linalg::syrk(1, F, 1, sum_);
    }
  }

  Matrix take() {
    flush();
    return std::move(sum_);
  }

 private:
  static constexpr bool kSingle = std::is_same_v<T, float>;
  static constexpr Index kLongestSingleSum = 4096;

  void flush() {
    for (Index j = 0, order = sum_.rows(); terms_ && j < order; ++j) {
      sum_.col(j).tail(order - j) += part_.col(j).tail(order - j).template cast<double>();
    }
    terms_ = 0;
  }

  Matrix sum_;
  MatrixOf<T> part_;
  Index terms_ = 0;
};

}  // namespace rmtfast
