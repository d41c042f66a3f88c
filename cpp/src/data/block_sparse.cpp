// The block products of a sparse A = S − dcᵀ, as SparseDesign splits it.
#include <mutex>
#include <numeric>
#include <utility>

#include "base/checks.hpp"
#include "data/block_operator.hpp"
#include "data/sparse.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast {
namespace {

// A product waits for the rows of its block, so it asks for them this many entries ahead.
constexpr Index kEntriesAhead = 48;

// SparseDesign::Lines, in half the bytes or less.
template <class T>
struct PackedLines {
  std::vector<Index> starts{0};
  std::vector<std::uint32_t> places;
  std::vector<T> values;
  std::vector<Index> chunks;  // Where each task's lines start, and their count.

  Index count() const { return starts.size() - 1; }
  Index length(Index line) const { return starts[line + 1] - starts[line]; }

  void add(Index place, double value) {
    places.push_back(static_cast<std::uint32_t>(place));
    values.push_back(static_cast<T>(value));
  }
  void end_line() { starts.push_back(values.size()); }
  void finish() {
    constexpr Index kStepsInAChunk = 1 << 14, kStepsForALine = 4;
    places.resize(values.size() + kEntriesAhead);
    chunks = {0};
    for (Index line = 0, steps = 0; line < count(); ++line) {
      steps += length(line) + kStepsForALine;
      if (steps < kStepsInAChunk && line + 1 < count()) continue;
      chunks.push_back(line + 1);
      steps = 0;
    }
  }

  // Its places ascend, and entries that share one are added up.
  PackedLines transposed(Index width) const {
    std::vector<Index> last_line(width, -1);
    PackedLines across;
    across.starts.resize(width + 1);
    for_each([&](Index line, Index place, T) {
      across.starts[place + 1] += std::exchange(last_line[place], line) != line;
    });
    std::partial_sum(across.starts.begin(), across.starts.end(), across.starts.begin());
    across.places.resize(across.starts.back() + kEntriesAhead);
    across.values.resize(across.starts.back());
    std::vector<Index> ends = across.starts;
    last_line.assign(width, -1);
    for_each([&](Index line, Index place, T value) {
      ends[place] += std::exchange(last_line[place], line) != line;
      across.places[ends[place] - 1] = static_cast<std::uint32_t>(line);
      across.values[ends[place] - 1] += value;
    });
    across.finish();
    return across;
  }

  template <class Body>
  void for_each(Body body) const {
    for (Index line = 0; line < count(); ++line)
      for (Index k = starts[line]; k < starts[line + 1]; ++k) body(line, places[k], values[k]);
  }
};

// out[line] = Σ_k values[k]·in[places[k]], for W numbers of each row. The sums stay in registers,
// and there are two of each, so that one addition need not wait for the last.
template <Index W, class T>
void sum_lines(const PackedLines<T>& S, Index begin, Index end, const T* in, T* out, Index stride) {
  simd::run([=, starts = S.starts.data(), places = S.places.data(), values = S.values.data()] {
    const auto add = [=](Index k, T* sum) {
      for (Index c = 0; c < W; c += Block<T>::kLine)
        __builtin_prefetch(in + places[k + kEntriesAhead] * stride + c);
      const T *row = in + places[k] * stride, value = values[k];
#pragma omp simd
      for (Index c = 0; c < W; ++c) sum[c] += value * row[c];
    };
    for (Index line = begin; line < end; ++line) {
      T even[W] = {}, odd[W] = {};
      Index k = starts[line];
      for (; k + 1 < starts[line + 1]; k += 2) add(k, even), add(k + 1, odd);
      if (k < starts[line + 1]) add(k, even);
#pragma omp simd
      for (Index c = 0; c < W; ++c) out[line * stride + c] = even[c] + odd[c];
    }
  });
}

template <class T>
auto line_kernel(Index width) {
  constexpr Index line = Block<T>::kLine;
  if (width > line) return width == 2 * line ? sum_lines<2 * line, T> : sum_lines<3 * line, T>;
  if (width > 4) return width == line ? sum_lines<line, T> : sum_lines<8, T>;
  return width == 4 ? sum_lines<4, T> : width == 2 ? sum_lines<2, T> : sum_lines<1, T>;
}

// The term uwᵀ of a product.
template <class T>
struct RankOne {
  const Vector* u;
  VectorOf<T> w;
};

// The term u(vᵀ·in), unless it is zero.
template <class T>
void add_term(std::vector<RankOne<T>>& terms, const Vector& u, const Vector& v,
              const Block<T>& in) {
  if (!u.isZero(0) && !v.isZero(0)) terms.push_back({&u, weighted_row_sum(in, v)});
}

// out = S·in − Σ terms + diag(diagonal)·own, the last if `own` is given. Wide blocks go by strips
// of two cache lines, or three for the last, so that the rows that S often uses stay in cache.
template <class T>
void multiply_packed(const PackedLines<T>& S, const Block<T>& in, Block<T>& out,
                     const std::vector<RankOne<T>>& terms, const double* diagonal = nullptr,
                     const Block<T>* own = nullptr) {
  out.resize(S.count(), in.cols());
  const Index stride = in.stride(), chunks = S.chunks.size() - 1;
  const Index strip = 2 * Block<T>::kLine, strips = std::max<Index>(1, stride / strip);
  parallel_for(strips * chunks, 1, [&](Index task, Index) {
    const Index first = task / chunks * strip;
    const Index width = task / chunks + 1 < strips ? strip : stride - first;
    const Index begin = S.chunks[task % chunks], end = S.chunks[task % chunks + 1];
    T* const sums = out.data() + first;
    line_kernel<T>(width)(S, begin, end, in.data() + first, sums, stride);
    const auto add_scaled = [&](const double* scales, T sign, const T* rows, Index step) {
      simd::run([=] {
        for (Index line = begin; line < end; ++line) {
          const T scale = sign * static_cast<T>(scales[line]);
#pragma omp simd
          for (Index c = 0; c < width; ++c)
            sums[line * stride + c] += scale * rows[line * step + c];
        }
      });
    };
    for (const RankOne<T>& term : terms) add_scaled(term.u->data(), -1, term.w.data() + first, 0);
    if (own) add_scaled(diagonal, 1, own->data() + first, stride);
  });
}

template <class T>
class SparseBlockOperator : public BlockOperator<T> {
 public:
  explicit SparseBlockOperator(const SparseDesign& A) : d_(A.scales()), c_(A.centre()) {
    const SparseDesign::Lines& S = A.rows();
    rows_.starts = S.starts;
    rows_.places.reserve(S.places.size() + kEntriesAhead);
    rows_.places.assign(S.places.begin(), S.places.end());
    rows_.values.assign(S.values.begin(), S.values.end());
    rows_.finish();
    columns_ = rows_.transposed(S.width);
  }

  void multiply(const Block<T>& V, Block<T>& out) const override {
    std::vector<RankOne<T>> terms;
    add_term(terms, d_, c_, V);
    multiply_packed(rows_, V, out, terms);
  }

  void multiply_transposed(const Block<T>& U, Block<T>& out) const override {
    std::vector<RankOne<T>> terms;
    add_term(terms, c_, d_, U);
    multiply_packed(columns_, U, out, terms);
  }

  // A∘A = S∘(S − 2dcᵀ) + (d∘d)(c∘c)ᵀ
  void multiply_squares_transposed(const Block<T>& U, Block<T>& out) const override {
    std::call_once(has_squares_, [&] {
      squares_ = columns_;
      T* square = squares_.values.data();
      columns_.for_each([&](Index j, Index i, T s) { *square++ = stored_square(i, j, s); });
    });
    const Vector minus_c2 = -c_.cwiseAbs2();
    std::vector<RankOne<T>> terms;
    add_term(terms, minus_c2, d_.cwiseAbs2(), U);
    multiply_packed(squares_, U, out, terms);
  }

  // AAᵀ = SSᵀ − dtᵀ − tdᵀ, with t = Sc − d‖c‖²/2.
  void multiply_row_gram(const Block<T>& U, Block<T>& out, Block<T>& work) const override {
    std::call_once(has_gram_, [&] { gram_ = gram_factors(); });
    multiply_packed(gram_.columns, U, work, {});
    std::vector<RankOne<T>> terms;
    add_term(terms, d_, gram_.t, U);
    add_term(terms, gram_.t, d_, U);
    multiply_packed(gram_.rows, work, out, terms, gram_.diagonal.data(), &U);
  }

  Vector row_squares() const override {
    Vector squares = c_.squaredNorm() * d_.cwiseAbs2();
    columns_.for_each([&](Index j, Index i, T s) { squares[i] += stored_square(i, j, s); });
    return squares.cwiseMax(0);
  }

 private:
  // SSᵀ = rows·columns + diag(diagonal). Most words occur in one row, and add only to the diagonal.
  // The others come in order of frequency, which keeps the busy part of `work` together.
  struct GramFactors {
    PackedLines<T> columns, rows;
    Vector diagonal, t;
  };

  GramFactors gram_factors() const {
    GramFactors gram{{}, {}, Vector::Zero(d_.size()), -c_.squaredNorm() / 2 * d_};
    columns_.for_each([&](Index j, Index i, double s) {
      gram.t[i] += s * c_[j];
      if (columns_.length(j) == 1) gram.diagonal[i] += s * s;
    });
    std::vector<Index> shared;
    for (Index j = 0; j < columns_.count(); ++j)
      if (columns_.length(j) > 1) shared.push_back(j);
    std::stable_sort(shared.begin(), shared.end(),
                     [&](Index a, Index b) { return columns_.length(a) > columns_.length(b); });
    for (const Index j : shared) {
      for (Index k = columns_.starts[j]; k < columns_.starts[j + 1]; ++k)
        gram.columns.add(columns_.places[k], columns_.values[k]);
      gram.columns.end_line();
    }
    gram.columns.finish();
    gram.rows = gram.columns.transposed(d_.size());
    return gram;
  }

  double stored_square(Index i, Index j, double s) const { return s * (s - 2 * d_[i] * c_[j]); }

  Vector d_, c_;
  PackedLines<T> rows_, columns_;
  mutable std::once_flag has_squares_, has_gram_;
  mutable PackedLines<T> squares_;
  mutable GramFactors gram_;
};

}  // namespace

template <class T>
std::shared_ptr<const BlockOperator<T>> sparse_block_operator(const Design& A) {
  require_samples("X", A.X);
  require(std::max(A.rows(), A.cols()) <= UINT32_MAX,
          "sparse X must have fewer than 2^32 rows and columns, but has shape (", A.rows(), ", ",
          A.cols(), ")");
  return std::make_shared<SparseBlockOperator<T>>(*SparseDesign::of(A, {}, HUGE_VAL));
}

template std::shared_ptr<const BlockOperator<float>> sparse_block_operator(const Design&);
template std::shared_ptr<const BlockOperator<double>> sparse_block_operator(const Design&);

double product_entries(const Data& X) {
  if (!X.is_sparse()) return 1.0 * X.rows() * X.cols();
  double count = 0;
  for_each_entry(X, [&](Index, Source::Entry) { ++count; });
  return count;
}

}  // namespace rmtfast
