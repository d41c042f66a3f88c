#include "explain/refit.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "data/design.hpp"
#include "data/source.hpp"
#include "linalg/inverse_factor.hpp"
#include "rmtfast/head.hpp"
#include "rmtfast/ridge.hpp"
#include "rmtfast/robust_path.hpp"

namespace rmtfast::explain {
namespace {

// In units of max(n, p)·min(n, p)², and for a convex loss times its outputs.
constexpr double kRidgeWork = 2.1e10, kConvexWork = 3e7;
constexpr double kLeastRidgeRefits = 3, kLeastConvexRefits = 2, kMostConvexRefits = 8;
// The reduction that holds out groups costs this many Cholesky factors.
constexpr double kCostOfGroups = 2.5;
constexpr Index kMostFactorOrder = 4096;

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

bool one_factor_serves(const FittedHead& head, const Data& X) {
  return !head.loss && head.groups.size() == 0 && head.gap == 0 &&
         std::min(X.rows(), X.cols()) <= kMostFactorOrder;
}

// Leave-one-out at one z needs one Cholesky factor, where `Ridge` prepares for every z. With shares
// ω of the weight, A = √ω (X − x̄) and B = √ω (Y − ȳ), a held-out residual is that of B over
//
//   primal   1 − ω_i − a_iᵀ(AᵀA + zI)⁻¹a_i        dual   z·(AAᵀ + zI)⁻¹_ii − ω_i
//
// The dual adds √ω√ωᵀ along the null space of AAᵀ, so that the difference does not cancel.
Matrix scores_by_one_factor(const FittedHead& head, const Data& X) {
  const Index n = X.rows(), p = X.cols();
  Vector shares = head.sample_weight.size() ? head.sample_weight : Vector::Ones(n);
  shares /= shares.sum();
  const Vector roots = shares.cwiseSqrt().cwiseMax(1e-150);
  const Design A{X, multiply_transposed(Design{X}, shares), roots};
  const Vector mean = head.Y.transpose().lazyProduct(shares);
  Matrix residuals = roots.asDiagonal() * (head.Y.rowwise() - mean.transpose());

  const bool dual = p >= n;
  linalg::InverseFactor factor;
  factor.compute(std::min(n, p), [&](Matrix& gram) {
    gram = dual ? row_gram<double>(A) : column_gram<double>(A);
    if (dual) gram += roots.lazyProduct(roots.transpose());
    gram.diagonal().array() += head.z;
  });
  Matrix solved = dual ? residuals : multiply_transposed(A, residuals);
  factor.solve(solved);
  factor.invert();
  Vector slack(n);
  if (dual) {
    residuals = solved;  // Both are over z.
    for (Index i = 0; i < n; ++i)
      slack[i] = factor.lower().col(i).tail(n - i).squaredNorm() - shares[i] / (1 + head.z);
  } else {
    residuals -= multiply(A, solved);
    Panel<double> panel;
    for_each_panel(n, p, [&](Index first, Index count) {
      const View<double> rows = A.read_rows(first, count, panel);
      linalg::trmm(linalg::Triangle::lower, factor.lower(), rows.transpose());
      squared_row_norms<double>(rows, slack.data() + first);
    });
    slack = 1 - shares.array() - slack.array();
  }
  return head.Y - slack.cwiseProduct(roots).cwiseInverse().asDiagonal() * residuals;
}

}  // namespace

Index count_blocks(const IndexVector& bounds, Index columns) {
  const Index count = bounds.size() - 1;
  require(count > 0 && bounds[0] == 0 && bounds[count] == columns &&
              (bounds.tail(count).array() > bounds.head(count).array()).all(),
          "bounds must ascend from 0 to the ", columns, " columns");
  return count;
}

Data without_columns(const Data& X, Index first, Index count) {
  // With no column left, one of zeros leaves the fit to the intercept.
  return count == X.cols() ? Data::owning(Matrix::Zero(X.rows(), 1))
                           : Data(std::make_shared<Narrowed>(X, first, count));
}

Index affordable_refits(const FittedHead& head) {
  const double order = 16 + std::min(head.X.rows(), head.X.cols());
  const double work = std::max(head.X.rows(), head.X.cols()) * order * order;
  if (head.loss)
    return static_cast<Index>(
        std::clamp(kConvexWork / (work * head.Y.cols()), kLeastConvexRefits, kMostConvexRefits));
  const double each = one_factor_serves(head, head.X) ? work : kCostOfGroups * work;
  return static_cast<Index>(std::max(kLeastRidgeRefits, std::round(kRidgeWork / each)));
}

Matrix refitted_scores(const FittedHead& head, const Data& X) {
  if (one_factor_serves(head, X)) return scores_by_one_factor(head, X);
  if (!head.loss) {
    const Ridge ridge(X, head.Y, on_same_rows(head, RidgeOptions()));
    return ridge.leave_one_out(Vector::Constant(1, head.z)).scores;
  }
  const RobustOptions options = on_same_rows(head, RobustOptions());
  const Robust problem = head.loss->is_softmax()
                             ? Robust::classifier(X, predicted_classes(head.Y), head.loss, options)
                             : Robust(X, head.Y, head.loss, options);
  return problem.leave_one_out(head.z).loo_scores;
}

}  // namespace rmtfast::explain
