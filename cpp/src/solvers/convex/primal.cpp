// The p×p side. The intercept is eliminated by centring on the curvature-weighted mean m:
// with A = Σ Dᵢ(xᵢ − m)(xᵢ − m)ᵀ + 2zI, x̃ᵀH⁻¹x̃ = (x − m)ᵀA⁻¹(x − m) + 1/ΣD.
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "data/operator.hpp"
#include "linalg/by_tasks.hpp"
#include "solvers/convex/side.hpp"

namespace rmtfast::convex {
namespace {

// A float factor pays from this order on. Leverages then err by about 6·10⁻⁷ times condition()/p,
// so that must be small, 1 − h not tiny, and z well inside the range of a float.
constexpr Index kSingleOrder = 384;
constexpr double kSingleCondition = 30, kSingleSlack = 0.01, kSingleRange = 1e15;

class PrimalSide : public Side {
 public:
  PrimalSide(Design X, bool intercept, const IndexVector& free)
      : n_(X.rows()), p_(X.cols()), intercept_(intercept), X_(std::move(X)) {
    penalty_.setOnes(p_ + 1);
    penalty_[p_] = 0;
    for (const Index j : free) penalty_[j] = 0;
  }

  void score(Move& move) override { move.scores = X_.multiply(move.coef.data(), move.coef[p_]); }

  Vector gradient(const Vector& slope) override {
    return with_intercept(X_.multiply_transposed(slope), slope.sum());
  }

  Vector curve(Move& move, const Vector& curvature) override {
    const Vector head = X_.multiply_both(move.coef.data(), move.coef[p_], curvature, move.scores);
    return with_intercept(head, curvature.dot(move.scores));
  }

  Matrix score_gradients(const IndexVector& rows) override {
    Matrix gradients = Matrix::Constant(p_ + 1, rows.size(), intercept_);
    X_.gather<double>(rows.data(), nullptr, Vector::Zero(p_), gradients.topRows(p_).transpose());
    return gradients;
  }

  double pair(const Vector& gradient, const Move& direction) const override {
    return gradient.dot(direction.coef);
  }

  void factorise(const Vector& curvature, double z, bool rough) override {
    curvature_ = curvature;
    z_ = z;
    intercept_form_ = intercept_ ? 1 / curvature.sum() : 0;
    mean_ = intercept_ ? X_.multiply_transposed(intercept_form_ * curvature) : Vector::Zero(p_);
    single_ =
        rough && !X_.is_sparse() && p_ >= kSingleOrder && z > single_failed_at_ && z < kSingleRange;
    const auto fill = [&](auto& A) { fill_hessian(A); };
    if (single_ && factor_.compute_single(p_, fill, kSingleCondition * p_)) return;
    if (std::exchange(single_, false)) single_failed_at_ = z;
    factor_.compute(p_, fill);
  }

  void solve(View<double> gradients) const override {
    const auto head = [&](Index k) { return Eigen::Map<Vector>(&gradients(0, k), p_); };
    for (Index k = 0; k < gradients.cols(); ++k) head(k) -= gradients(p_, k) * mean_;
    factor_.solve(gradients.middleRows(0, p_));
    for (Index k = 0; k < gradients.cols(); ++k)
      gradients(p_, k) = intercept_form_ * gradients(p_, k) - mean_.dot(head(k));
  }

  Index steps_per_factorisation() const override { return p_ / 16; }

  double condition() override {
    factor_.invert();
    return factor_.condition();
  }

  Leverage leverage() override {
    const double error = std::numeric_limits<double>::epsilon() * std::sqrt(condition());
    const Vector form = single_ ? forms(factor_.single()) : double_forms();
    const Vector slack = 1 - curvature_.array() * form.array();
    if (!single_ || (slack.array() > kSingleSlack).all()) {
      return {form, slack, Vector::Constant(n_, error)};
    }
    single_failed_at_ = z_;
    factorise(curvature_, z_, false);
    return leverage();
  }

  Matrix cross_forms(const IndexVector& rows) override {
    const Matrix F = whitened_rows(rows);
    return linalg::product(F.transpose(), F);
  }

  Matrix whitened_rows(const IndexVector& rows) override {
    Matrix F(p_ + 1, rows.size());
    X_.gather<double>(rows.data(), nullptr, mean_, F.topRows(p_).transpose());
    linalg::trmm(linalg::Triangle::lower, factor_.lower(), F.topRows(p_));
    F.row(p_).setConstant(std::sqrt(intercept_form_));
    return F;
  }

 private:
  Vector with_intercept(const Vector& head, double last) const {
    Vector whole(p_ + 1);
    whole.head(p_) = head;
    whole[p_] = intercept_ ? last : 0;
    return whole;
  }

  template <class T>
  void fill_hessian(MatrixOf<T>& A) {
    if (const auto sparse = centred_sparse(curvature_.cwiseSqrt())) {
      A = sparse->column_gram().template cast<T>();
    } else {
      sum_dense_rows(A);
    }
    A.diagonal() += (fit::penalty_curvature(z_) * penalty_.head(p_)).template cast<T>();
  }

  // diag(scales)·(X − m), if that is sparse.
  std::optional<SparseDesign> centred_sparse(const Vector& scales) const {
    if (!X_.is_sparse() || (scales.size() && scales.isZero(0))) return {};
    return SparseDesign::of({X_.design().X, X_.design().centre + mean_, scales});
  }

  template <class T>
  void sum_dense_rows(MatrixOf<T>& A) {
    // In float, products of rows that far below the rest would be subnormal, and slow.
    const double negligible = std::is_same_v<T, float> ? 1e-20 * curvature_.mean() : 0;
    std::vector<Index> rows;
    std::vector<double> roots;
    for (Index i = 0; i < n_; ++i) {
      if (curvature_[i] <= negligible) continue;
      rows.push_back(i);
      roots.push_back(std::sqrt(curvature_[i]));
    }
    A.setZero();
    for_each_strip<T>(rows.size(), [&](Index first, View<T> strip) {
      X_.gather(&rows[first], &roots[first], mean_, strip);
      linalg::syrk_by_tasks<T>(1, strip.transpose(), 1, A);
    });
  }

  template <class T>
  Vector forms(const MatrixOf<T>& inverse_factor) {
    std::vector<Index> rows(n_);
    std::iota(rows.begin(), rows.end(), 0);
    Vector norms(n_);
    for_each_strip<T>(n_, [&](Index first, View<T> strip) {
      X_.gather(&rows[first], nullptr, mean_, strip);
      linalg::trmm_by_tasks<T>(linalg::Triangle::lower, inverse_factor, strip.transpose());
      squared_row_norms<T>(strip, &norms[first]);
    });
    return norms.array() + intercept_form_;
  }

  Vector double_forms() {
    const std::optional<SparseDesign> sparse = centred_sparse({});
    if (!sparse) return forms(factor_.lower());
    const Matrix M = factor_.lower().triangularView<Eigen::Lower>();
    Vector norms(n_);
    for_each_strip<double>(n_, [&](Index first, View<double> strip) {
      sparse->map_rows(M, first, strip.transpose());
      squared_row_norms<double>(strip, &norms[first]);
    });
    return norms.array() + intercept_form_;
  }

  template <class T, class Body>
  void for_each_strip(Index rows, Body body) {
    for_each_panel(rows, p_, [&](Index first, Index count) {
      body(first, std::get<Panel<T>>(panels_).shape(count, p_, true));
    });
  }

  Index n_, p_;
  bool intercept_;
  Operator X_;
  std::tuple<Panel<float>, Panel<double>> panels_;
  linalg::InverseFactor factor_;
  Vector curvature_, mean_;
  double z_ = 0, intercept_form_ = 0;
  bool single_ = false;
  double single_failed_at_ = 1 / kSingleRange;
};

}  // namespace

std::unique_ptr<Side> primal_side(Design X, bool intercept, const IndexVector& free) {
  return std::make_unique<PrimalSide>(std::move(X), intercept, free);
}

}  // namespace rmtfast::convex
