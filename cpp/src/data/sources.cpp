#include "rmtfast/data.hpp"

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "data/source.hpp"

#include "linalg/blas.hpp"

namespace rmtfast {
namespace {

template <class T>
class DenseSource : public SourceOf<DenseSource<T>> {
 public:
  DenseSource(View<const T> X, std::shared_ptr<const void> owner)
      : SourceOf<DenseSource>({X.rows(), X.cols(), std::is_same_v<T, float>,
                               std::abs(X.colStride()) < std::abs(X.rowStride())}),
        X_(X),
        owner_(std::move(owner)) {}

  template <class To>
  void fill(Rows rows, Index col, View<To> out) const {
    const Index width = out.cols();
    const Index grain = std::max<Index>(32, (Index{1} << 18) / std::max<Index>(1, width));
    parallel_for(out.rows(), grain, [&](Index begin, Index end) {
      const View<To> part = out.middleRows(begin, end - begin);
      if (!rows.listed) return linalg::copy(X_.block(rows[begin], col, end - begin, width), part);
      if (this->layout().row_major) {
        for (Index i = begin; i < end; ++i)
          for (Index j = 0; j < width; ++j)
            out(i, j) = static_cast<To>(X_(rows.listed[i], col + j));
      } else {
        for (Index j = 0; j < width; ++j)
          for (Index i = begin; i < end; ++i)
            out(i, j) = static_cast<To>(X_(rows.listed[i], col + j));
      }
    });
  }

  View<const double> doubles() const override { return whole<double>(); }
  View<const float> floats() const override { return whole<float>(); }

 private:
  template <class U>
  View<const U> whole() const {
    if constexpr (std::is_same_v<T, U>) return X_;
    return {};
  }

  View<const T> X_;
  std::shared_ptr<const void> owner_;
};

class SparseSource : public SourceOf<SparseSource> {
 public:
  SparseSource(Index rows, Index cols, const Index* starts, const Index* columns,
               const double* values, std::shared_ptr<const void> owner)
      : SourceOf({rows, cols, false, true}),
        starts_(starts),
        columns_(columns),
        values_(values),
        owner_(std::move(owner)) {}

  template <class To>
  void fill(Rows rows, Index col, View<To> out) const {
    for (Index i = 0; i < out.rows(); ++i) {
      for (Index j = 0; j < out.cols(); ++j) out(i, j) = 0;
      for (Index k = starts_[rows[i]]; k < starts_[rows[i] + 1]; ++k) {
        const Index j = columns_[k] - col;
        if (j >= 0 && j < out.cols()) out(i, j) += static_cast<To>(values_[k]);
      }
    }
  }

  bool is_sparse() const override { return true; }
  void append_entries(Index row, std::vector<Entry>& out) const override {
    for (Index k = starts_[row]; k < starts_[row + 1]; ++k)
      out.push_back({columns_[k], values_[k]});
  }

 private:
  const Index *starts_, *columns_;
  const double* values_;
  std::shared_ptr<const void> owner_;
};

class SelectedRows : public SourceOf<SelectedRows> {
 public:
  SelectedRows(Data all, IndexVector rows)
      : SourceOf(
            {rows.size(), all.cols(), all.single_precision(), all.source().layout().row_major}),
        all_(std::move(all)),
        rows_(std::move(rows)) {}

  template <class To>
  void fill(Rows rows, Index col, View<To> out) const {
    IndexVector listed(out.rows());
    for (Index i = 0; i < out.rows(); ++i) listed[i] = rows_[rows[i]];
    all_.source().read({0, listed.data()}, col, out);
  }

  bool is_sparse() const override { return all_.is_sparse(); }
  void append_entries(Index row, std::vector<Entry>& out) const override {
    all_.source().append_entries(rows_[row], out);
  }
  Vector offsets() const override { return all_.source().offsets(); }

 private:
  Data all_;
  IndexVector rows_;
};

}  // namespace

Source::~Source() = default;

Data::Data(View<const double> X, std::shared_ptr<const void> owner)
    : source_(std::make_shared<DenseSource<double>>(X, std::move(owner))) {}

Data::Data(View<const float> X, std::shared_ptr<const void> owner)
    : source_(std::make_shared<DenseSource<float>>(X, std::move(owner))) {}

Data Data::owning(Matrix X) {
  const auto owner = std::make_shared<const Matrix>(std::move(X));
  return Data(MatrixRef(*owner), owner);
}

Data Data::sparse(Index rows, Index cols, const Index* starts, const Index* columns,
                  const double* values, std::shared_ptr<const void> owner) {
  for (Index i = 0; i < rows; ++i) {
    require(0 <= starts[i] && starts[i] <= starts[i + 1],
            "the row starts of sparse X must ascend from 0, but do not at row ", i);
  }
  for (Index k = starts[0]; k < starts[rows]; ++k) {
    require(0 <= columns[k] && columns[k] < cols, "sparse X has ", cols,
            " columns, but holds a value in column ", columns[k]);
  }
  return Data(
      std::make_shared<SparseSource>(rows, cols, starts, columns, values, std::move(owner)));
}

Data Data::select_rows(IndexVector listed) const {
  require_rows(listed, rows());
  return Data(std::make_shared<SelectedRows>(*this, std::move(listed)));
}

Matrix Data::to_matrix() const {
  require_memory(8.0 * rows() * cols(), join("a dense ", rows(), " x ", cols(), " matrix"));
  Matrix X(rows(), cols());
  source_->read({}, 0, View<double>(X));
  return X;
}

}  // namespace rmtfast
