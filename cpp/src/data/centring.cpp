#include "data/centring.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast {
namespace {

constexpr Index kNumbersPerChunk = Index{1} << 18;

template <class T>
bool stored_by_rows(View<T> block) {
  return block.colStride() == 1 && (block.rowStride() != 1 || block.rows() == 1);
}

// line[k] = scale · scales[k] · (line[k] − shift − shifts[k]), where either array may be null.
template <class T>
void transform_line(T* line, Index length, double scale, const double* scales, double shift,
                    const double* shifts) {
  simd::run([=] {
    if (shifts) {
      for (Index k = 0; k < length; ++k) line[k] = static_cast<T>(scale * (line[k] - shifts[k]));
    } else if (scales) {
      for (Index k = 0; k < length; ++k)
        line[k] = static_cast<T>(scale * scales[k] * (line[k] - shift));
    } else {
      for (Index k = 0; k < length; ++k) line[k] = static_cast<T>(scale * (line[k] - shift));
    }
  });
}

}  // namespace

template <class T>
void shift_and_scale(View<T> block, const double* centre, const double* row_scale, double scale) {
  if (block.size() == 0 || (!centre && !row_scale && scale == 1)) return;
  const bool by_rows = stored_by_rows(block);
  const Index lines = by_rows ? block.rows() : block.cols(), length = block.size() / lines;
  parallel_for(lines, kNumbersPerChunk / length, [&](Index begin, Index end) {
    for (Index k = begin; k < end; ++k) {
      if (by_rows) {
        transform_line(&block(k, 0), length, scale * (row_scale ? row_scale[k] : 1), nullptr, 0,
                       centre);
      } else {
        transform_line(&block(0, k), length, scale, row_scale, centre ? centre[k] : 0, nullptr);
      }
    }
  });
}

template <class T>
Vector column_sums(View<const T> block, const double* weights) {
  const Index rows = block.rows();
  Vector result = Vector::Zero(block.cols());
  if (block.size() == 0) return result;
  double* sums = result.data();
  const bool by_rows = stored_by_rows(block);
  const Index grain = std::max<Index>(256, kNumbersPerChunk / rows);
  parallel_for(block.cols(), grain, [&](Index begin, Index end) {
    simd::run([=] {
      for (Index i = 0; by_rows && i < rows; ++i) {
        const T* row = &block(i, 0);
        const double weight = weights ? weights[i] : 1;
        for (Index j = begin; j < end; ++j) sums[j] += weight * row[j];
      }
      for (Index j = begin; !by_rows && j < end; ++j) {
        const T* column = &block(0, j);
        double sum = 0;
        if (weights) {
#pragma omp simd reduction(+ : sum)
          for (Index i = 0; i < rows; ++i) sum += weights[i] * column[i];
        } else {
#pragma omp simd reduction(+ : sum)
          for (Index i = 0; i < rows; ++i) sum += column[i];
        }
        sums[j] = sum;
      }
    });
  });
  return result;
}

// Knuth's two-sum.
void Mean::operator+=(const Vector& step) {
  for (Index j = 0; j < value.size(); ++j) {
    const double small = remainder[j] + step[j], sum = value[j] + small, taken = sum - value[j];
    remainder[j] = (value[j] - (sum - taken)) + (small - taken);
    value[j] = sum;
  }
}

template <class T>
Mean centre_rows(View<T> block, const double* roots) {
  const Index rows = block.rows();
  Vector weights;
  if (roots) weights = Eigen::Map<const Vector>(roots, rows).cwiseAbs2();
  const double total = roots ? weights.sum() : static_cast<double>(rows);
  const double* shares = roots ? weights.data() : nullptr;
  Mean mean = Mean::zero(block.cols());
  if (total > 0) mean.value = column_sums<T>(block, shares) / total;
  shift_and_scale(block, mean.value.data(), nullptr);
  Vector left;
  if (std::is_same_v<T, double> && total > 0) {
    // What rounding left of the mean is taken out too, if it shows beside the entries.
    const Vector error = column_sums<T>(block, shares) / total;
    mean += error;
    for (Index j = 0; j < block.cols() && left.size() == 0; ++j) {
      const double entries = std::abs(block(0, j)) + std::abs(block(rows - 1, j));
      if (std::abs(error[j]) > 1e-12 * entries) left = error;
    }
  }
  shift_and_scale(block, left.size() ? left.data() : nullptr, roots);
  return mean;
}

#define RMTFAST_INSTANTIATE(T)                                                     \
  template void shift_and_scale<T>(View<T>, const double*, const double*, double); \
  template Vector column_sums<T>(View<const T>, const double*);                    \
  template Mean centre_rows<T>(View<T>, const double*);
RMTFAST_INSTANTIATE(float)
RMTFAST_INSTANTIATE(double)
#undef RMTFAST_INSTANTIATE

}  // namespace rmtfast
