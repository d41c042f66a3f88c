#include "data/block.hpp"

#include "base/parallel.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast {

template <class T>
VectorOf<T> weighted_row_sum(const Block<T>& block, const Vector& weights) {
  const Index width = block.stride();
  const Index grain = std::max<Index>(64, (Index{1} << 16) / std::max<Index>(1, width));
  Matrix sums = Matrix::Zero(width, block.rows() / grain + 1);
  parallel_for(block.rows(), grain, [&](Index begin, Index end) {
    Vector own = Vector::Zero(width);  // Apart, as neighbours in `sums` share cache lines.
    simd::run([&, sum = own.data(), rows = block.data()] {
      for (Index i = begin; i < end; ++i) {
        const double weight = weights[i];
#pragma omp simd
        for (Index c = 0; c < width; ++c) sum[c] += weight * rows[i * width + c];
      }
    });
    sums.col(begin / grain) = own;
  });
  return sums.rowwise().sum().template cast<T>();
}

template VectorOf<float> weighted_row_sum(const Block<float>&, const Vector&);
template VectorOf<double> weighted_row_sum(const Block<double>&, const Vector&);

}  // namespace rmtfast
