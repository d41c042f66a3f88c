// Vectors side by side, so that an entry of X is read once for all of them.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/large_matrix.hpp"
#include "linalg/blas.hpp"

namespace rmtfast {

// A row-major matrix whose rows are padded with zeros to whole cache lines, or to a power of two
// within one. Loops may run over the padding, if they leave zeros there.
template <class T>
class Block {
 public:
  static constexpr Index kLine = 64 / sizeof(T);
  static constexpr Index stride_for(Index cols) {
    if (cols > kLine / 2) return (cols + kLine - 1) / kLine * kLine;
    return cols > 4 ? 8 : cols > 2 ? 4 : cols;
  }

  Block() = default;
  // Zeros.
  Block(Index rows, Index cols) { reset(rows, cols); }
  explicit Block(MatrixRef values) : Block(values.rows(), values.cols()) {
    linalg::copy(values, view());
  }
  Block(const Block& other) { *this = other; }
  Block(Block&&) noexcept = default;
  Block& operator=(Block&&) noexcept = default;
  Block& operator=(const Block& other) {
    if (this == &other) return *this;
    resize(other.rows_, other.cols_);
    std::copy_n(other.data(), size(), data());
    return *this;
  }

  // Keeps the memory if it suffices. The values, and the padding, are then for the caller to set.
  void resize(Index rows, Index cols) {
    rows_ = rows, cols_ = cols, stride_ = stride_for(cols);
    if (storage_.size() >= size() + kLine) return;
    storage_.resize(0, 0);
    storage_ = large_matrix<T>(size() + kLine, 1);
  }
  void reset(Index rows, Index cols) {
    resize(rows, cols);
    std::fill_n(data(), size(), T{0});
  }

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index stride() const { return stride_; }
  Index size() const { return rows_ * stride_; }  // With the padding.

  T* data() { return storage_.data() + skipped(); }
  const T* data() const { return storage_.data() + skipped(); }
  T* row(Index i) { return data() + i * stride_; }
  const T* row(Index i) const { return data() + i * stride_; }
  View<T> view() { return {data(), rows_, cols_, stride_, 1}; }
  View<const T> view() const { return {data(), rows_, cols_, stride_, 1}; }

  Matrix to_matrix() const {
    Matrix values(rows_, cols_);
    linalg::copy(view(), View<double>(values));
    return values;
  }

 private:
  // The numbers before the first cache line.
  Index skipped() const {
    return -reinterpret_cast<std::uintptr_t>(storage_.data()) % 64 / sizeof(T);
  }

  MatrixOf<T> storage_;
  Index rows_ = 0, cols_ = 0, stride_ = 0;
};

// Σ_i weights[i]·row i, padding included. It is summed in double, in an order that no thread count
// changes.
template <class T>
VectorOf<T> weighted_row_sum(const Block<T>& block, const Vector& weights);

}  // namespace rmtfast
