// One threaded, vectorised loop over the rows of a few blocks of one shape, with sums down their
// columns. Sums are in an order that no thread count changes.
#pragma once

#include "base/parallel.hpp"
#include "data/block.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast::iterative {

// Rows that are worth a thread, but few enough parts that each can have sums of its own.
inline Index sweep_grain(Index rows, Index width) {
  return std::max(rows / 128, (Index{1} << 16) / width) + 1;
}

// Runs body(row, sums), where `sums` has `count` runs of shape.stride() numbers to add to. Returns
// their totals as W×count.
template <class T, class Body>
Matrix sweep(const Block<T>& shape, Index count, Body body) {
  constexpr Index kSummedInT = 64;
  const Index rows = shape.rows(), stride = shape.stride(), grain = sweep_grain(rows, stride);
  Matrix parts = Matrix::Zero(stride * count, (rows + grain - 1) / grain);
  parallel_for(rows, grain, [&](Index begin, Index end) {
    Block<T> sums(1, stride * count);
    T* const recent = sums.data();
    double* const total = parts.data() + begin / grain * parts.rows();
    simd::run([=] {
      for (Index first = begin; first < end; first += kSummedInT) {
        for (Index row = first; row < std::min(end, first + kSummedInT); ++row) body(row, recent);
        for (Index c = 0; c < stride * count; ++c) total[c] += recent[c], recent[c] = 0;
      }
    });
  });
  const Vector totals = parts.rowwise().sum();
  return Eigen::Map<const Matrix>(totals.data(), stride, count).topRows(shape.cols());
}

// out = factors∘in. Returns ⟨in, out⟩ for each column.
template <class T>
Vector scale_entries(const Block<T>& factors, const Block<T>& in, Block<T>& out) {
  const Index stride = in.stride();
  const T *f = factors.data(), *r = in.data();
  T* z = out.data();
  return sweep(in, 1, [=](Index j, T* sum) {
    const Index at = j * stride;
#pragma omp simd
    for (Index c = 0; c < stride; ++c) {
      const T scaled = f[at + c] * r[at + c];
      sum[c] += scaled * r[at + c];
      z[at + c] = scaled;
    }
  });
}

// A value for each column of a block, with zeros for its padding.
template <class T>
Block<T> by_column(const Vector& values) {
  return Block<T>(MatrixRef(values).transpose());
}

inline Vector ratios(const Vector& above, const Vector& below) {
  return (below.array() > 0).select(above.array() / below.array(), 0);
}

}  // namespace rmtfast::iterative
