#include "explain/refit.hpp"

#include <algorithm>

#include "data/source.hpp"
#include "rmtfast/head.hpp"
#include "rmtfast/ridge.hpp"
#include "rmtfast/robust_path.hpp"

namespace rmtfast::explain {
namespace {

// X with a run of its columns cut out.
class Narrowed : public SourceOf<Narrowed> {
 public:
  Narrowed(Data X, Index first, Index count)
      : SourceOf({X.rows(), X.cols() - count, X.single_precision(), X.source().layout().row_major}),
        X_(std::move(X)),
        first_(first),
        count_(count) {}

  template <class T>
  void fill(Rows rows, Index col, View<T> out) const {
    const Index before = std::clamp<Index>(first_ - col, 0, out.cols());
    if (before > 0) X_.source().read(rows, col, out.middleCols(0, before));
    if (before < out.cols())
      X_.source().read(rows, col + before + count_, out.middleCols(before, out.cols() - before));
  }

  bool is_sparse() const override { return X_.is_sparse(); }
  void append_entries(Index row, std::vector<Entry>& out) const override {
    std::size_t kept = out.size();
    X_.source().append_entries(row, out);
    for (std::size_t k = kept; k < out.size(); ++k) {
      const auto [column, value] = out[k];
      if (column < first_) out[kept++] = {column, value};
      if (column >= first_ + count_) out[kept++] = {column - count_, value};
    }
    out.resize(kept);
  }
  Vector offsets() const override {
    const Vector all = X_.source().offsets();
    if (all.size() == 0) return all;
    Vector kept = all.tail(layout().cols);
    kept.head(first_) = all.head(first_);
    return kept;
  }

 private:
  Data X_;
  Index first_, count_;
};

}  // namespace

Matrix refitted_scores(const FittedHead& head, Index first, Index count) {
  // With no column left, one of zeros leaves the fit to the intercept.
  const Data X = count == head.X.cols() ? Data::owning(Matrix::Zero(head.X.rows(), 1))
                                        : Data(std::make_shared<Narrowed>(head.X, first, count));
  const auto on_same_rows = [&](auto options) {
    options.sample_weight = head.sample_weight;
    options.groups = head.groups;
    options.gap = head.gap;
    return options;
  };
  if (!head.loss) {
    const Ridge ridge(X, head.Y, on_same_rows(RidgeOptions()));
    return ridge.leave_one_out(Vector::Constant(1, head.z)).scores;
  }
  const RobustOptions options = on_same_rows(RobustOptions());
  const Robust problem = head.loss->is_softmax()
                             ? Robust::classifier(X, predicted_classes(head.Y), head.loss, options)
                             : Robust(X, head.Y, head.loss, options);
  return problem.leave_one_out(head.z).loo_scores;
}

}  // namespace rmtfast::explain
