#include <algorithm>

#include "base/checks.hpp"
#include "data/design.hpp"
#include "data/source.hpp"
#include "rmtfast/scales.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast {
namespace {

constexpr Index kMostBulkRows = 1024;
constexpr Index kRangeStrip = 2048;  // Columns that are read at a time.

// NaN and infinities pass, for the reader to refuse.
double clip(double value, double low, double high) {
  return std::isfinite(value) ? std::clamp(value, low, high) : value;
}

class Clipped : public SourceOf<Clipped> {
 public:
  Clipped(Data X, Vector low, Vector high)
      : SourceOf(X.source().layout()),
        X_(std::move(X)),
        low_(std::move(low)),
        high_(std::move(high)),
        unclipped_offsets_(X_.source().offsets()) {
    if (unclipped_offsets_.size() == 0) unclipped_offsets_.setZero(X_.cols());
  }

  template <class T>
  void fill(Rows rows, Index col, View<T> out) const {
    X_.source().read(rows, col, out);
    const auto clip_cell = [&](Index i, Index j) {
      out(i, j) = static_cast<T>(clip(out(i, j), low_[col + j], high_[col + j]));
    };
    if (out.colStride() == 1) {
      for (Index i = 0; i < out.rows(); ++i)
        for (Index j = 0; j < out.cols(); ++j) clip_cell(i, j);
    } else {
      for (Index j = 0; j < out.cols(); ++j)
        for (Index i = 0; i < out.rows(); ++i) clip_cell(i, j);
    }
  }

  // With X = S + 1·oᵀ, the offsets become clip(o), and each entry clip(s + o) − clip(o).
  bool is_sparse() const override { return X_.is_sparse(); }
  Vector offsets() const override { return unclipped_offsets_.cwiseMax(low_).cwiseMin(high_); }
  void append_entries(Index row, std::vector<Entry>& out) const override {
    const std::size_t first = out.size();
    X_.source().append_entries(row, out);
    sum_repeats(out, first);
    for (std::size_t k = first; k < out.size(); ++k) {
      const Index j = out[k].column;
      const double offset = unclipped_offsets_[j];
      out[k].value =
          clip(out[k].value + offset, low_[j], high_[j]) - clip(offset, low_[j], high_[j]);
    }
  }

 private:
  static void sum_repeats(std::vector<Entry>& entries, std::size_t first) {
    const auto by_column = [](const Entry& a, const Entry& b) { return a.column < b.column; };
    if (!std::is_sorted(entries.begin() + first, entries.end(), by_column))
      std::sort(entries.begin() + first, entries.end(), by_column);
    std::size_t end = first;
    for (std::size_t k = first; k < entries.size(); ++k) {
      if (end > first && entries[end - 1].column == entries[k].column) {
        entries[end - 1].value += entries[k].value;
      } else {
        entries[end++] = entries[k];
      }
    }
    entries.resize(end);
  }

  Data X_;
  Vector low_, high_, unclipped_offsets_;
};

struct Bulk {
  double low = 0, high = 0, width = 0;
  Index distinct = 1;
};

// Of the distinct values, so that neither a column of mostly zeros nor a code for a missing value
// that recurs misleads it. It sorts them in place.
Bulk bulk_of(double* values, Index count) {
  std::sort(values, values + count);
  const Index distinct = std::unique(values, values + count) - values;
  const Index outer = distinct < 3 ? 0 : std::max<Index>(1, distinct / 50);
  const double low = values[outer], high = values[distinct - 1 - outer];
  const double width = distinct == 3 ? std::min(low - values[0], values[2] - high) : high - low;
  return {low, high, width, distinct};
}

std::vector<Bulk> bulks_of(const Data& X) {
  const Index n = X.rows(), m = std::min(n, kMostBulkRows);
  IndexVector spaced(m);
  for (Index i = 0; i < m; ++i) spaced[i] = i * n / m;
  std::vector<Bulk> bulks(X.cols());
  Panel<double> panel;
  for (Index col = 0; col < X.cols(); col += kRangeStrip, checkpoint()) {
    const View<double> block = panel.shape(m, std::min(kRangeStrip, X.cols() - col));
    X.source().read({0, spaced.data()}, col, block);
    if (!block.eigen().allFinite()) require_finite_data("X", X);
    parallel_for(block.cols(), 64, [&](Index begin, Index end) {
      for (Index j = begin; j < end; ++j) bulks[col + j] = bulk_of(&block(0, j), m);
    });
  }
  return bulks;
}

double median_width(const std::vector<Bulk>& bulks) {
  std::vector<double> widths;
  for (const Bulk& bulk : bulks)
    if (bulk.width > 0) widths.push_back(bulk.width);
  if (widths.empty()) return 0;
  std::nth_element(widths.begin(), widths.begin() + widths.size() / 2, widths.end());
  return widths[widths.size() / 2];
}

// Takes in a block whose first cell is X(row, col).
void survey(MatrixRef block, Index row, Index col, const Data& X, ColumnRanges& ranges) {
  for (Index i = 0; i < block.rows(); ++i) {
    const double *cells = &block(i, 0), *lower = &ranges.lower_fence[col];
    const double* upper = &ranges.upper_fence[col];
    double *least = &ranges.least[col], *greatest = &ranges.greatest[col];
    Index wild = 0;
    simd::run([=, width = block.cols(), &wild] {
      Index outside = 0;
#pragma omp simd reduction(+ : outside)
      for (Index j = 0; j < width; ++j) {
        const bool tame = (cells[j] > lower[j]) & (cells[j] < upper[j]);
        least[j] = (tame & (cells[j] < least[j])) ? cells[j] : least[j];
        greatest[j] = (tame & (cells[j] > greatest[j])) ? cells[j] : greatest[j];
        outside += !tame;
      }
      wild = outside;
    });
    for (Index j = 0; wild > 0 && j < block.cols(); ++j) {
      if (cells[j] > lower[j] && cells[j] < upper[j]) continue;
      if (!std::isfinite(cells[j])) require_finite_data("X", X);
      const auto beyond = [&](double v) { return std::max(lower[j] - v, v - upper[j]); };
      double& wildest = ranges.wildest_value[col + j];
      if (ranges.wild_cells[col + j]++ == 0 || beyond(cells[j]) > beyond(wildest))
        ranges.wildest_row[col + j] = row + i, wildest = cells[j];
    }
  }
}

}  // namespace

ColumnRanges column_ranges(const Data& X, bool shared_units) {
  require_samples("X", X);
  const Index p = X.cols();
  const Vector far = Vector::Constant(p, HUGE_VAL);
  ColumnRanges ranges{
      -far, far, far, -far, IndexVector::Zero(p), IndexVector::Constant(p, -1), Vector::Zero(p)};
  const std::vector<Bulk> bulks = bulks_of(X);
  const double least_width = shared_units ? median_width(bulks) : 0;
  for (Index j = 0; j < p; ++j) {
    const double reach = (4 + 40.0 / bulks[j].distinct) * std::max(bulks[j].width, least_width);
    if (bulks[j].distinct == 1) continue;
    ranges.lower_fence[j] = bulks[j].low - reach;
    ranges.upper_fence[j] = bulks[j].high + reach;
  }
  Panel<double> panel;
  for (Index col = 0; col < p; col += kRangeStrip) {
    const Index width = std::min(kRangeStrip, p - col);
    for_each_panel(X.rows(), width, [&](Index first, Index count) {
      const View<double> block = panel.shape(count, width, true);
      X.source().read({first}, col, block);
      survey(block, first, col, X, ranges);
    });
  }
  return ranges;
}

Data clipped(Data X, Vector low, Vector high) {
  require(low.size() == X.cols() && high.size() == X.cols(),
          "low and high must have one value for each of the ", X.cols(), " columns of X");
  require((low.array() <= high.array() && low.array() < HUGE_VAL && high.array() > -HUGE_VAL).all(),
          "low and high must hold a finite value between them in every column");
  return Data(std::make_shared<Clipped>(std::move(X), std::move(low), std::move(high)));
}

}  // namespace rmtfast
