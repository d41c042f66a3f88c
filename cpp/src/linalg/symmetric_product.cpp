#include "linalg/symmetric_product.hpp"

#include "base/parallel.hpp"
#include "linalg/by_tasks.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast::linalg {
namespace {

// Columns that share one pass over x and y. Their sums and factors fill AVX2's registers.
constexpr int kSharedColumns = 6;

template <int count, class T>
void add_columns(View<const T> A, Index first, const T* x, T* y) {
  constexpr int lanes = 32 / sizeof(T);
  const Index below = first + count, start = A.rows() - (A.rows() - below) / lanes * lanes;
  const T* columns[count];
  T factors[count], sums[count][lanes] = {};
  for (int k = 0; k < count; ++k) columns[k] = &A(0, first + k), factors[k] = x[first + k];
  for (Index i = start, end = A.rows(); i < end; i += lanes) {
#pragma omp simd
    for (int l = 0; l < lanes; ++l) {
      T row_sum = y[i + l];
#pragma GCC unroll 8
      for (int k = 0; k < count; ++k) {
        const T entry = columns[k][i + l];
        sums[k][l] += entry * x[i + l];
        row_sum += entry * factors[k];
      }
      y[i + l] = row_sum;
    }
  }
  // The corner on the diagonal, and the rows that do not fill the lanes.
  for (int k = 0; k < count; ++k) {
    T sum = columns[k][first + k] * factors[k];
    for (Index i = first + k + 1; i < start; ++i) {
      sum += columns[k][i] * x[i];
      y[i] += columns[k][i] * factors[k];
    }
    for (int l = 0; l < lanes; ++l) sum += sums[k][l];
    y[first + k] += sum;
  }
}

}  // namespace

template <class T>
void add_symmetric_product(In<T> A, Index task, Index tasks, const T* x, T* y) {
  const Index order = A.rows(), runs = (order / kSharedColumns + tasks - 1 - task) / tasks;
  simd::run([=] {
    for (Index k = 0; k < runs; ++k) {
      const Index from_last = task + tasks * (runs - 1 - k);
      add_columns<kSharedColumns>(A, order - (from_last + 1) * kSharedColumns, x, y);
    }
    for (Index j = task; j < order % kSharedColumns; j += tasks) add_columns<1>(A, j, x, y);
  });
}

Vector symmetric_product(const Matrix& A, const Vector& x) {
  const Index tasks = triangle_pass_tasks(A.rows());
  Matrix parts = Matrix::Zero(A.rows(), tasks);
  parallel_for(tasks, 1, [&](Index task, Index) {
    add_symmetric_product<double>(A, task, tasks, x.data(), &parts(0, task));
  });
  return parts.rowwise().sum();
}

template void add_symmetric_product<float>(In<float>, Index, Index, const float*, float*);
template void add_symmetric_product<double>(In<double>, Index, Index, const double*, double*);

}  // namespace rmtfast::linalg
