#include "data/sparse.hpp"

#include <numeric>

#include "base/checks.hpp"
#include "linalg/blas.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast {
namespace {

using Lines = SparseDesign::Lines;

// Multiplications that are worth a thread.
constexpr double kSparseChunk = 1 << 18;
// A dense factor is taken by strips of this many rows, which stay in cache from line to line.
constexpr Index kCachedHeight = 256;

// The places of each line of the result ascend.
Lines transposed(const Lines& S) {
  Lines T{S.count(), std::vector<Index>(S.width + 1), S.places, S.values};
  for (const Index place : S.places) ++T.starts[place + 1];
  std::partial_sum(T.starts.begin(), T.starts.end(), T.starts.begin());
  std::vector<Index> ends = T.starts;
  for (Index i = 0; i < S.count(); ++i) {
    for (Index k = S.starts[i]; k < S.starts[i + 1]; ++k) {
      const Index slot = ends[S.places[k]]++;
      T.places[slot] = i;
      T.values[slot] = S.values[k];
    }
  }
  return T;
}

Index lines_per_chunk(const Lines& S, double work_per_value) {
  const double work_per_line = (1 + 1.0 * S.values.size() / (1 + S.count())) * work_per_value;
  return static_cast<Index>(kSparseChunk / std::max(1.0, work_per_line));
}

// out = B·(S − uvᵀ)ᵀ, for the lines of S from `first` on. B and `out` are column-major.
void map_lines(const Lines& S, const Vector& u, const Vector& v, MatrixRef B, Index first,
               View<double> out) {
  const Index height = B.rows();
  if (out.size() == 0) return;
  if (height > kCachedHeight) {
    for (Index top = 0; top < height; top += kCachedHeight) {
      const Index count = std::min(kCachedHeight, height - top);
      map_lines(S, u, v, B.middleRows(top, count), first, out.middleRows(top, count));
    }
    return;
  }
  Vector shift = Vector::Zero(height);
  if (!v.isZero(0)) shift = linalg::product(B, v);
  parallel_for(out.cols(), lines_per_chunk(S, height), [&](Index begin, Index end) {
    simd::run([&] {
      for (Index line = first + begin; line < first + end; ++line) {
        double* sum = &out(0, line - first);
        for (Index i = 0; i < height; ++i) sum[i] = -u[line] * shift[i];
        Index k = S.starts[line];
        // Four columns at a time, as the time goes in waiting for them.
        for (; k + 4 <= S.starts[line + 1]; k += 4) {
          const double *b0 = &B(0, S.places[k]), *b1 = &B(0, S.places[k + 1]);
          const double *b2 = &B(0, S.places[k + 2]), *b3 = &B(0, S.places[k + 3]);
          const double s0 = S.values[k], s1 = S.values[k + 1];
          const double s2 = S.values[k + 2], s3 = S.values[k + 3];
#pragma omp simd
          for (Index i = 0; i < height; ++i)
            sum[i] += (s0 * b0[i] + s1 * b1[i]) + (s2 * b2[i] + s3 * b3[i]);
        }
        for (; k < S.starts[line + 1]; ++k) {
          const double *column = &B(0, S.places[k]), value = S.values[k];
#pragma omp simd
          for (Index i = 0; i < height; ++i) sum[i] += value * column[i];
        }
      }
    });
  });
}

// (S − uvᵀ)B, by strips of B's columns, which keeps their transposed copies small.
Matrix multiply_lines(const Lines& S, const Vector& u, const Vector& v, MatrixRef B) {
  constexpr Index strip = 32;
  Matrix C(S.count(), B.cols()), in, out;
  for (Index first = 0; first < B.cols(); first += strip) {
    const Index count = std::min(strip, B.cols() - first);
    in.resize(count, S.width);
    out.resize(count, S.count());
    linalg::copy<double, double>(B.middleCols(first, count).transpose(), in);
    map_lines(S, u, v, in, 0, out);
    linalg::copy<double, double>(MatrixRef(out).transpose(), C.middleCols(first, count));
  }
  return C;
}

// lower((S − uvᵀ)(S − uvᵀ)ᵀ) = SSᵀ − utᵀ − tuᵀ, with t = Sv − u‖v‖²/2.
Matrix gram_of_lines(const Lines& S, const Vector& u, const Vector& v) {
  const Index order = S.count();
  require_memory(8.0 * order * order, join("a ", order, " x ", order, " Gram matrix"));
  const Lines across = transposed(S);
  const bool centred = !u.isZero(0) && !v.isZero(0);
  const Vector t = multiply_lines(S, u / 2, v, v);
  Matrix G(order, order);
  const auto fill_column = [&](Index j) {
    G.col(j).setZero();
    if (centred) G.col(j).tail(order - j) -= t[j] * u.tail(order - j) + u[j] * t.tail(order - j);
    for (Index k = S.starts[j]; k < S.starts[j + 1]; ++k) {
      const Index start = across.starts[S.places[k]], end = across.starts[S.places[k] + 1];
      for (Index l = end - 1; l >= start && across.places[l] >= j; --l)
        G(across.places[l], j) += S.values[k] * across.values[l];
    }
  };
  const Index grain = lines_per_chunk(S, 1.0 * S.values.size() / (1 + S.width));
  Progress progress("Summarising the data", order);
  for_each_panel(order, 1, [&](Index first, Index count) {
    parallel_for(count, std::min<Index>(grain, 256), [&](Index begin, Index end) {
      for (Index j = first + begin; j < first + end; ++j) fill_column(j);
    });
    progress.advance(count);
  });
  return G;
}

// The columns with a centre whose stored values carry over half of the rows' weight, and the count
// of all stored values.
std::pair<std::vector<Index>, Index> full_columns(const Data& X, const Vector& scales,
                                                  const Vector& centre) {
  const Vector weights = (scales / scales.cwiseAbs().maxCoeff()).cwiseAbs2();
  Vector stored = Vector::Zero(centre.size());
  Index count = 0;
  for_each_entry(
      X, [&](Index i, Source::Entry entry) { stored[entry.column] += weights[i], ++count; });
  const double half = weights.sum() / 2;
  std::vector<Index> full;
  for (Index j = 0; j < centre.size(); ++j)
    if (centre[j] != 0 && stored[j] > half) full.push_back(j);
  return {full, count};
}

}  // namespace

std::optional<SparseDesign> SparseDesign::of(const Design& A, const Vector& remainder,
                                             double densest) {
  const Index n = A.rows(), p = A.cols();
  if (!A.X.is_sparse() || n == 0 || p == 0) return {};
  SparseDesign design;
  design.scales_.setConstant(n, A.scale);
  if (A.row_scale.size()) design.scales_ = A.scale * A.row_scale;
  design.centre_ = A.centre.size() ? A.centre : Vector::Zero(p);
  if (const Vector offsets = A.X.source().offsets(); offsets.size()) design.centre_ -= offsets;

  const auto [full, stored] = full_columns(A.X, design.scales_, design.centre_);
  const Index size = stored + n * full.size();
  if (size > densest * n * p) return {};
  std::vector<bool> is_full(p);
  for (const Index j : full) is_full[j] = true;

  Lines& S = design.rows_;
  S.width = p;
  S.places.reserve(size);
  S.values.reserve(size);
  Vector row = Vector::Zero(p);
  std::vector<Source::Entry> entries;
  for (Index i = 0; i < n; ++i) {
    const auto store = [&](Index j, double value) {
      S.places.push_back(j);
      S.values.push_back(design.scales_[i] * value);
    };
    for (const Index j : full) row[j] = 0;
    entries.clear();
    A.X.source().append_entries(i, entries);
    for (const Source::Entry& entry : entries) {
      if (is_full[entry.column]) {
        row[entry.column] += entry.value;
      } else {
        store(entry.column, entry.value);
      }
    }
    for (const Index j : full)
      store(j, row[j] - design.centre_[j] - (remainder.size() ? remainder[j] : 0));
    S.starts.push_back(S.places.size());
  }
  for (const Index j : full) design.centre_[j] = 0;
  return design;
}

void SparseDesign::keep_columns() { columns_ = transposed(rows_); }

Matrix SparseDesign::column_gram() const {
  return gram_of_lines(transposed(rows_), centre_, scales_);
}

Matrix SparseDesign::row_gram() const { return gram_of_lines(rows_, scales_, centre_); }

// Σ_i (S_ij − d_i c_j)², where entries of one row, which lie together, add up first.
Vector SparseDesign::column_squares() const {
  const Lines columns = transposed(rows_);
  const double weight = scales_.squaredNorm();
  Vector squares(columns.count());
  for (Index j = 0; j < columns.count(); ++j) {
    double sum = 0, weight_of_zeros = weight;
    for (Index k = columns.starts[j], end = columns.starts[j + 1]; k < end;) {
      const Index i = columns.places[k];
      double entry = -scales_[i] * centre_[j];
      while (k < end && columns.places[k] == i) entry += columns.values[k++];
      sum += entry * entry;
      weight_of_zeros -= scales_[i] * scales_[i];
    }
    squares[j] = sum + weight_of_zeros * centre_[j] * centre_[j];
  }
  return squares;
}

void SparseDesign::map_rows(MatrixRef B, Index first, View<double> out) const {
  map_lines(rows_, scales_, centre_, B, first, out);
}

Matrix SparseDesign::multiply(MatrixRef B) const {
  return multiply_lines(rows_, scales_, centre_, B);
}

Matrix SparseDesign::multiply_transposed(MatrixRef B) const {
  if (columns_) return multiply_lines(*columns_, centre_, scales_, B);
  return multiply_lines(transposed(rows_), centre_, scales_, B);
}

}  // namespace rmtfast
