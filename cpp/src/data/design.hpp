// The sample matrix as the algorithms see it: centred, weighted, and a panel at a time.
#pragma once

#include <algorithm>

#include "base/parallel.hpp"
#include "rmtfast/columns.hpp"

namespace rmtfast {

// A reusable buffer for blocks of any shape.
template <class T>
class Panel {
 public:
  // The stride avoids multiples of 4 KiB, at which all columns fall in the same cache sets.
  View<T> shape(Index rows, Index cols, bool row_major = false) {
    if (row_major) return shape(cols, rows).transpose();
    const Index stride = rows + (rows > 0 && rows % 128 == 0 ? 16 : 0);
    if (storage_.size() < stride * cols) {
      storage_.resize(0, 0);  // Freed first, to keep the peak low.
      storage_.resize(stride * cols, 1);
    }
    return {storage_.data(), rows, cols, 1, stride};
  }

 private:
  MatrixOf<T> storage_;
};

// Runs body(first, count) over [0, extent) in panels of near-equal length, each of at most about
// 2²¹ numbers when a line has `width`, but long enough to keep BLAS at speed.
template <class Body>
void for_each_panel(Index extent, Index width, Body&& body) {
  const Index most = std::clamp<Index>((Index{1} << 21) / std::max<Index>(1, width), 256, 4096);
  const Index panels = std::max<Index>(1, (extent + most - 1) / most);
  const Index length = ((extent + panels - 1) / panels + 31) / 32 * 32;
  for (Index first = 0; first < extent; first += length) {
    body(first, std::min(length, extent - first));
    checkpoint();
  }
}

// A(i, j) = scale · row_scale[i] · (X(i, j) − centre[j]), formed in double. Empty vectors are
// skipped.
struct Design {
  Data X;
  Vector centre = {};
  Vector row_scale = {};
  double scale = 1;

  Index rows() const { return X.rows(); }
  Index cols() const { return X.cols(); }
  bool row_major() const { return X.source().layout().row_major; }

  // out = A(row : row + out.rows(), col : col + out.cols()), for `out` with one unit stride.
  template <class T>
  void read(Index row, Index col, View<T> out) const;

  // Whole rows, or whole columns, of A in `panel`, stored in X's own order.
  template <class T>
  View<T> read_rows(Index first, Index count, Panel<T>& panel) const {
    const View<T> out = panel.shape(count, cols(), row_major());
    read(first, 0, out);
    return out;
  }
  template <class T>
  View<T> read_cols(Index first, Index count, Panel<T>& panel) const {
    const View<T> out = panel.shape(rows(), count, row_major());
    read(0, first, out);
    return out;
  }
};

// lower(AᵀA), p×p, or lower(AAᵀ), n×n. Panels are multiplied in T and summed in double.
template <class T>
Matrix column_gram(const Design& A);
template <class T>
Matrix row_gram(const Design& A);

// AB and AᵀB, in double.
Matrix multiply(const Design& A, MatrixRef B);
Matrix multiply_transposed(const Design& A, MatrixRef B);

// The squared norm of each row of a block, summed in double.
template <class T>
void squared_row_norms(View<const T> block, double* norms);

// Refuses an empty X.
void require_samples(const char* name, const Data& X);
}  // namespace rmtfast
