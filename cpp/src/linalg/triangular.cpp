// Large matrices go by halves, which makes nearly all of the work square BLAS calls. On small ones
// BLAS spends its time packing, so they have a kernel of their own.
#include "linalg/triangular.hpp"

#include <algorithm>
#include <cstring>

#include "base/parallel.hpp"
#include "linalg/by_tasks.hpp"
#include "linalg/halves.hpp"
#include "linalg/inverse_factor.hpp"
#include "simd/dispatch.hpp"
#include "simd/dot.hpp"

namespace rmtfast::linalg {
namespace {

constexpr Index kSmall = 64;
constexpr Index kFewVectors = 4;
constexpr Index kRun = 16;  // Rows that are summed at once, in registers.

// Moved by memcpy only, as runs are not aligned.
#if defined(__GNUC__) || defined(__clang__)
using Lanes = double __attribute__((vector_size(32)));
#else
struct Lanes {
  double lane[4];
  Lanes operator*(double x) const { return {{lane[0] * x, lane[1] * x, lane[2] * x, lane[3] * x}}; }
  void operator+=(const Lanes& other) {
    for (int i = 0; i < 4; ++i) lane[i] += other.lane[i];
  }
};
#endif

// A small matrix with zeros around it, so that a run may start at any row.
struct Padded {
  static constexpr Index stride = kSmall + kRun;

  // From the lower triangle of A, perhaps transposed.
  explicit Padded(MatrixRef A, bool transposed = false) {
    const Index p = A.rows();
    std::fill_n(values, stride * p, 0.0);
    for (Index j = 0; j < p; ++j) {
      if (!transposed) std::copy_n(&A(j, j), p - j, at(j, j));
      for (Index i = j; transposed && i < p; ++i) *at(j, i) = A(i, j);
    }
  }

  double* at(Index i, Index j) { return values + i + j * stride; }

  alignas(64) double values[stride * kSmall];
};

// For each run of rows of column j, from row j down, and l in the range [first, last) that
// `range(row)` gives, out[i] = Σ_l A(i, l)·factors[l·step]. `out` has room for a run beyond row p.
template <class Range>
void combine_columns(Padded& A, Index p, Index j, const double* factors, Index step, Range range,
                     double* out) {
  for (Index row = j; row < p; row += kRun) {
    Lanes sums[kRun / 4] = {};
    const auto [first, last] = range(row);
    for (Index l = first; l < last; ++l) {
      for (Index i = 0; i < kRun / 4; ++i) {
        Lanes column;
        std::memcpy(&column, A.at(row + 4 * i, l), sizeof column);
        sums[i] += column * factors[l * step];
      }
    }
    for (Index i = 0; i < kRun / 4; ++i) std::memcpy(out + row + 4 * i, &sums[i], sizeof(Lanes));
  }
}

// lower(out) = AB, where column j of B starts at factors(j) and `range(row, j)` skips the zeros.
template <class Factors, class Range>
void small_product(Padded& A, View<double> out, Factors factors, Index step, Range range) {
  const Index p = out.rows();
  simd::run([&] {
    double sums[Padded::stride];
    for (Index j = 0; j < p; ++j) {
      combine_columns(A, p, j, factors(j), step, [&](Index row) { return range(row, j); }, sums);
      std::copy_n(sums + j, p - j, &out(j, j));
    }
  });
}

bool small_invert_cholesky_factor(View<double> A) {
  const Index p = A.rows();
  Padded L(A);
  bool definite = true;
  simd::run([&] {
    double sums[Padded::stride];
    for (Index j = 0; j < p; ++j) {
      combine_columns(
          L, p, j, L.at(j, 0), L.stride, [&](Index) { return std::pair(Index{0}, j); }, sums);
      double* column = L.at(0, j);
      const double pivot = column[j] - sums[j], scale = 1 / std::sqrt(pivot);
      definite &= pivot > 0 && scale > 0;
      for (Index i = j; i < p; ++i) column[i] = (column[i] - sums[i]) * scale;
    }
    // XL = I gives each column of X from those to its right.
    for (Index j = p - 1; j >= 0; --j) {
      double* column = L.at(0, j);
      const auto range = [&](Index row) { return std::pair(j + 1, std::min(p, row + kRun)); };
      combine_columns(L, p, j + 1, column, 1, range, sums);
      const double scale = column[j] = 1 / column[j];
      for (Index i = j + 1; i < p; ++i) column[i] = -sums[i] * scale;
      std::copy_n(column + j, p - j, &A(j, j));
    }
  });
  return definite;
}

// Runs body on strips of B's columns that are short enough to cancel between.
template <class Body>
void by_column_strips(View<double> B, Body body) {
  constexpr Index strip = 1024;
  for (Index first = 0; first < B.cols(); first += strip) {
    body(B.middleCols(first, std::min(strip, B.cols() - first)));
    if (B.rows() >= strip / 2) checkpoint();
  }
}

void multiply(Triangle triangle, MatrixRef A, View<double> B) {
  by_column_strips(B, [&](View<double> strip) { trmm(triangle, A, strip); });
}

void add_outer_product(View<double> B, View<double> sum) {
  by_column_strips(B, [&](View<double> strip) { syrk(1.0, strip, 1.0, sum); });
}

// A product with a few vectors is bound by memory, and takes this many columns at a time.
constexpr Index kJoined = 4;

// y += Tx, for the rows [first, end) of lower(T) and its joined columns from j on.
void add_joined(MatrixRef T, Index j, Index first, Index end, const double* x, double* y) {
  const Index below = std::min(j + kJoined, end);
  for (Index k = j; k < below; ++k)
    for (Index i = std::max(first, k); i < below; ++i) y[i] += T(i, k) * x[k];
  if (below == end) return;
  const double *t0 = &T(0, j), *t1 = &T(0, j + 1), *t2 = &T(0, j + 2), *t3 = &T(0, j + 3);
  const double x0 = x[j], x1 = x[j + 1], x2 = x[j + 2], x3 = x[j + 3];
#pragma omp simd
  for (Index i = std::max(first, below); i < end; ++i)
    y[i] += (t0[i] * x0 + t1[i] * x1) + (t2[i] * x2 + t3[i] * x3);
}

// The entries of y = lower(T)ᵀx, for the joined columns from j on.
void dot_joined(MatrixRef T, Index j, const double* x, double* y) {
  const Index p = T.rows(), below = std::min(j + kJoined, p);
  for (Index k = j; k < below; ++k) {
    y[k] = 0;
    for (Index i = k; i < below; ++i) y[k] += T(i, k) * x[i];
  }
  if (below == p) return;
  const double *t0 = &T(0, j), *t1 = &T(0, j + 1), *t2 = &T(0, j + 2), *t3 = &T(0, j + 3);
  double s0 = 0, s1 = 0, s2 = 0, s3 = 0;
#pragma omp simd reduction(+ : s0, s1, s2, s3)
  for (Index i = below; i < p; ++i) {
    s0 += t0[i] * x[i];
    s1 += t1[i] * x[i];
    s2 += t2[i] * x[i];
    s3 += t3[i] * x[i];
  }
  y[j] += s0, y[j + 1] += s1, y[j + 2] += s2, y[j + 3] += s3;
}

}  // namespace

bool invert_cholesky_factor(View<double> A) {
  if (A.rows() <= kSmall) return small_invert_cholesky_factor(A);
  if (!cholesky(A)) return false;
  invert_lower(A);
  return true;
}

void multiply_triangles(MatrixRef X, View<double> F) {
  const Index p = F.rows();
  if (p <= kSmall) {
    Padded left(X);
    return small_product(
        left, F, [&](Index j) { return &F(0, j); }, 1,
        [&](Index row, Index j) { return std::pair(j, std::min(p, row + kRun)); });
  }
  const Halves x(X);
  const Halves f(F);
  {
    Matrix term(x.side.rows(), x.side.cols());
    copy<double, double>(x.side, term);
    multiply(Triangle::upper, f.top.transpose(), term.transpose());
    multiply(Triangle::lower, x.corner, f.side);
    for (Index j = 0; j < term.cols(); ++j)
      Eigen::Map<Vector>(&f.side(0, j), term.rows()) += term.col(j);
  }
  multiply_triangles(x.top, f.top);
  multiply_triangles(x.corner, f.corner);
}

void outer_square(View<double> T) {
  if (T.rows() <= kSmall) {
    Padded left(T);
    return small_product(
        left, T, [&](Index j) { return left.at(j, 0); }, left.stride,
        [](Index, Index j) { return std::pair(Index{0}, j + 1); });
  }
  const Halves t(T);
  outer_square(t.corner);
  add_outer_product(t.side, t.corner);
  multiply(Triangle::lower, t.top, t.side.transpose());
  outer_square(t.top);
}

void lower_gram(View<double> T) {
  const Index p = T.rows();
  if (p <= kSmall) {
    Padded left(T, true);
    return small_product(
        left, T, [&](Index j) { return &T(0, j); }, 1,
        [&](Index row, Index) { return std::pair(row, p); });
  }
  const Halves t(T);
  lower_gram(t.top);
  add_outer_product(t.side.transpose(), t.top);
  multiply(Triangle::upper, t.corner.transpose(), t.side);
  lower_gram(t.corner);
}

void apply_triangle(MatrixRef T, View<double> V) {
  if (V.cols() > kFewVectors) return multiply(Triangle::lower, T, V);
  const Index p = T.rows(), strips = triangle_pass_tasks(p);
  const Matrix given = V.eigen();
  parallel_for(strips, 1, [&](Index strip, Index) {
    const auto [after, from] = triangle_strip(p, strip, strips);  // Rows, counted from the last.
    simd::run([&, first = p - from, end = p - after] {
      for (Index c = 0; c < V.cols(); ++c) std::fill_n(&V(first, c), end - first, 0.0);
      for (Index j = 0; j < end; j += kJoined)
        for (Index c = 0; c < V.cols(); ++c) add_joined(T, j, first, end, &given(0, c), &V(0, c));
    });
  });
}

void apply_transposed_triangle(MatrixRef T, View<double> V) {
  if (V.cols() > kFewVectors) return multiply(Triangle::upper, T.transpose(), V);
  const Index p = T.rows(), strips = triangle_pass_tasks(p);
  const Matrix given = V.eigen();
  const auto whole_runs = [](Index columns) { return (columns + kJoined - 1) / kJoined * kJoined; };
  parallel_for(strips, 1, [&](Index strip, Index) {
    const Strip columns = triangle_strip(p, strip, strips);
    simd::run([&] {
      for (Index j = whole_runs(columns.first); j < columns.end; j += kJoined)
        for (Index c = 0; c < V.cols(); ++c) dot_joined(T, j, &given(0, c), &V(0, c));
    });
  });
}

Matrix traces_of_products(const std::vector<MatrixRef>& A, const std::vector<MatrixRef>& B) {
  const Index p = A[0].rows();
  const bool symmetric = &A == &B;
  Matrix traces = Matrix::Zero(A.size(), B.size());
  simd::run([&] {
    for (Index j = 0; j < p; ++j) {
      for (Index b = 0; b < traces.cols(); ++b) {
        for (Index a = symmetric ? b : 0; a < traces.rows(); ++a) {
          const double *x = &A[a](j, j), *y = &B[b](j, j);
          traces(a, b) += x[0] * y[0] + 2 * simd::dot(x + 1, y + 1, p - j - 1);
        }
      }
    }
  });
  if (symmetric) mirror_lower(traces);
  return traces;
}

}  // namespace rmtfast::linalg
