// The n×p sample matrix, read block by block, so that it need not be dense, float64 or in memory.
#pragma once

#include <memory>
#include <utility>

#include "rmtfast/types.hpp"

namespace rmtfast {

// The rows of a block: first, first + 1, …, or the listed ones.
struct Rows {
  Index first = 0;
  const Index* listed = nullptr;
  Index operator[](Index i) const { return listed ? listed[i] : first + i; }
};

// Derive from this to supply samples from a file, a generator or another container.
class RMTFAST_API Source {
 public:
  struct Layout {
    Index rows = 0, cols = 0;
    bool single_precision = false;  // The values are floats, so float arithmetic may be tried.
    bool row_major = true;          // The order in which blocks are cheapest to fill.
  };

  explicit Source(Layout layout) : layout_(layout) {}
  virtual ~Source();
  const Layout& layout() const { return layout_; }

  // out(i, j) = X(rows[i], col + j). Calls on a const Source may come from several threads.
  virtual void read(Rows rows, Index col, View<double> out) const = 0;
  virtual void read(Rows rows, Index col, View<float> out) const = 0;

  // The whole matrix, where it lies in memory in that type; otherwise an empty view.
  virtual View<const double> doubles() const { return {}; }
  virtual View<const float> floats() const { return {}; }

  // A sparse source is X = S + 1·offsetsᵀ, and products with it cost in proportion to S's entries.
  // Wrappers that select, stack, centre or scale pass these on.
  struct Entry {
    Index column;
    double value;
  };
  virtual bool is_sparse() const { return false; }
  // Appends a row of S. Its columns may come in any order, and repeat.
  virtual void append_entries(Index /*row*/, std::vector<Entry>& /*out*/) const {}
  virtual Vector offsets() const { return {}; }  // Empty for zeros.

 private:
  Layout layout_;
};

// A cheap handle on a Source. Made from a matrix it refers to that matrix, which must stay alive
// and unchanged while the handle, or a result made from it, is in use; `owner` can see to that.
// Made from a temporary or moved matrix, it owns it. A block or Map of one is still only referred
// to.
class RMTFAST_API Data {
 public:
  Data(View<const double> X, std::shared_ptr<const void> owner = nullptr);
  Data(View<const float> X, std::shared_ptr<const void> owner = nullptr);
  template <class M, class = decltype(std::declval<const M&>().derived().data())>
  Data(const M& X) : Data(View<const typename M::Scalar>(X), nullptr) {}
  template <class M, class = typename M::Scalar,
            class = std::enable_if_t<
                std::is_base_of_v<Eigen::PlainObjectBase<std::remove_const_t<M>>, M>>>
  Data(M&& X) : Data(holding(std::make_shared<const M>(std::forward<M>(X)))) {}
  explicit Data(std::shared_ptr<const Source> source) : source_(std::move(source)) {}

  // A handle on its own copy of a matrix, or on the value of an expression.
  static Data owning(Matrix X);
  // Compressed sparse rows: row i has values[k] in columns[k], for starts[i] ≤ k < starts[i + 1].
  static Data sparse(Index rows, Index cols, const Index* starts, const Index* columns,
                     const double* values, std::shared_ptr<const void> owner = nullptr);

  Index rows() const { return source_->layout().rows; }
  Index cols() const { return source_->layout().cols; }
  bool single_precision() const { return source_->layout().single_precision; }
  bool is_sparse() const { return source_->is_sparse(); }
  const Source& source() const { return *source_; }

  // The listed rows, in that order, without a copy.
  Data select_rows(IndexVector rows) const;
  Matrix to_matrix() const;

 private:
  template <class M>
  static Data holding(const std::shared_ptr<const M>& X) {
    return Data(View<const typename M::Scalar>(*X), X);
  }

  std::shared_ptr<const Source> source_;
};

}  // namespace rmtfast
