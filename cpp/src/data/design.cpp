#include "data/design.hpp"

#include <cmath>

#include "base/checks.hpp"
#include "data/centring.hpp"
#include "data/gram_sum.hpp"
#include "data/in_memory.hpp"
#include "data/sparse.hpp"
#include "linalg/by_tasks.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast {
namespace {

using namespace linalg;

// A itself, if it is X as it lies in memory.
template <class T>
View<const T> untouched(const Design& A) {
  return A.centre.size() || A.row_scale.size() || A.scale != 1 ? View<const T>()
                                                               : in_memory<T>(A.X);
}

// lower(Σ FFᵀ) over the order×count factors F = factor(first, count, panel).
template <class T, class Factor>
Matrix sum_of_squares(Index order, Index extent, Factor factor) {
  GramSum<T> gram(order);
  Panel<T> panel;
  Progress progress("Summarising the data", extent);
  for_each_panel(extent, order, [&](Index first, Index count) {
    gram.add(factor(first, count, panel));
    progress.advance(count);
  });
  return gram.take();
}

// Runs body(block, row, col) over panels along A's longer side.
template <class Body>
void for_each_block(const Design& A, Body body) {
  Panel<double> panel;
  if (A.rows() >= A.cols()) {
    for_each_panel(A.rows(), A.cols(), [&](Index first, Index count) {
      body(A.read_rows(first, count, panel), first, 0);
    });
  } else {
    for_each_panel(A.cols(), A.rows(), [&](Index first, Index count) {
      body(A.read_cols(first, count, panel), 0, first);
    });
  }
}

}  // namespace

template <class T>
void Design::read(Index row, Index col, View<T> out) const {
  X.source().read({row}, col, out);
  shift_and_scale(out, centre.size() ? centre.data() + col : nullptr,
                  row_scale.size() ? row_scale.data() + row : nullptr, scale);
}

template <class T>
Matrix column_gram(const Design& A) {
  if (const auto sparse = SparseDesign::of(A)) return sparse->column_gram();
  return sum_of_squares<T>(A.cols(), A.rows(), [&](Index first, Index count, Panel<T>& panel) {
    const View<const T> whole = untouched<T>(A);
    return (whole.data() ? whole.middleRows(first, count)
                         : View<const T>(A.read_rows(first, count, panel)))
        .transpose();
  });
}

template <class T>
Matrix row_gram(const Design& A) {
  if (const auto sparse = SparseDesign::of(A)) return sparse->row_gram();
  return sum_of_squares<T>(A.rows(), A.cols(), [&](Index first, Index count, Panel<T>& panel) {
    const View<const T> whole = untouched<T>(A);
    return whole.data() ? whole.middleCols(first, count)
                        : View<const T>(A.read_cols(first, count, panel));
  });
}

Matrix multiply(const Design& A, MatrixRef B) {
  if (const auto sparse = SparseDesign::of(A)) return sparse->multiply(B);
  Matrix C = Matrix::Zero(A.rows(), B.cols());
  for_each_block(A, [&](MatrixRef block, Index row, Index col) {
    gemm_by_tasks<double>(1, block, B.middleRows(col, block.cols()), 1,
                          C.middleRows(row, block.rows()));
  });
  return C;
}

Matrix multiply_transposed(const Design& A, MatrixRef B) {
  if (const auto sparse = SparseDesign::of(A)) return sparse->multiply_transposed(B);
  Matrix C = Matrix::Zero(A.cols(), B.cols());
  for_each_block(A, [&](MatrixRef block, Index row, Index col) {
    gemm_by_tasks<double>(1, block.transpose(), B.middleRows(row, block.rows()), 1,
                          C.middleRows(col, block.cols()));
  });
  return C;
}

template <class T>
void squared_row_norms(View<const T> block, double* norms) {
  const Index width = block.cols();
  const Index grain = std::max<Index>(64, (Index{1} << 18) / std::max<Index>(1, width));
  parallel_for(block.rows(), grain, [&](Index begin, Index end) {
    simd::run([=] {
      if (block.rowStride() == 1) {
        std::fill(norms + begin, norms + end, 0.0);
        for (Index j = 0; j < width; ++j) {
          const T* column = &block(0, j);
          for (Index i = begin; i < end; ++i) norms[i] += double{column[i]} * column[i];
        }
        return;
      }
      for (Index i = begin; i < end; ++i) {
        const T* row = &block(i, 0);
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (Index j = 0; j < width; ++j) sum += double{row[j]} * row[j];
        norms[i] = sum;
      }
    });
  });
}

void require_samples(const char* name, const Data& X) {
  require(X.rows() > 0 && X.cols() > 0, name,
          " must have at least one row and one column, but has shape (", X.rows(), ", ", X.cols(),
          ")");
}

void require_finite_data(const char* name, const Data& X) {
  if (X.is_sparse()) {
    bool finite = X.source().offsets().allFinite();
    for_each_entry(
        X, [&](Index, Source::Entry entry) { finite = finite && std::isfinite(entry.value); });
    if (finite) return;
  }
  Index bad_row = X.rows(), bad_col = 0;
  double bad_value = 0;
  for_each_block(Design{X}, [&](MatrixRef block, Index row, Index col) {
    Vector norms(block.rows());
    squared_row_norms(block, norms.data());
    for (Index i = 0; i < block.rows() && row + i < bad_row; ++i) {
      for (Index j = 0; !std::isfinite(norms[i]) && j < block.cols(); ++j) {
        if (std::isfinite(block(i, j))) continue;
        bad_row = row + i, bad_col = col + j, bad_value = block(i, j);
        return;
      }
    }
  });
  require(bad_row == X.rows(), name, " must be finite, but ", name, "[", bad_row, ", ", bad_col,
          "] is ", std::isnan(bad_value) ? "NaN" : join(bad_value));
}

#define RMTFAST_INSTANTIATE(T)                                \
  template void Design::read<T>(Index, Index, View<T>) const; \
  template Matrix column_gram<T>(const Design&);              \
  template Matrix row_gram<T>(const Design&);                 \
  template void squared_row_norms<T>(View<const T>, double*);
RMTFAST_INSTANTIATE(float)
RMTFAST_INSTANTIATE(double)
#undef RMTFAST_INSTANTIATE

}  // namespace rmtfast
