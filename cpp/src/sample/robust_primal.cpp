// The p×p side. The intercept is eliminated by centring on the curvature-weighted mean m:
// with A = Σ Dᵢ(xᵢ − m)(xᵢ − m)ᵀ + 2zI, x̃ᵀH⁻¹x̃ = (x − m)ᵀA⁻¹(x − m) + 1/ΣD.
#include <cmath>
#include <limits>
#include <numeric>

#include "linalg/blas.hpp"
#include "sample/robust_side.hpp"
#include "sample/row_sweep.hpp"

namespace rmtfast::robust {
namespace {

class PrimalSide : public Side {
 public:
  PrimalSide(linalg::Design X, bool intercept)
      : n_(X.rows()), p_(X.cols()), intercept_(intercept), X_(std::move(X)) {}

  Index size() const override { return p_ + 1; }

  void score(Move& move) override { move.scores = X_.multiply(move.coef.data(), move.coef[p_]); }

  Vector gradient(const Vector& pull) override {
    return with_intercept(X_.multiply_transposed(pull), pull.sum());
  }

  Vector curve(Move& move, const Vector& curvature) override {
    const Vector head = X_.multiply_both(move.coef.data(), move.coef[p_], curvature, move.scores);
    return with_intercept(head, curvature.dot(move.scores));
  }

  Matrix score_gradients(const IndexVector& rows) override {
    Matrix gradients = Matrix::Constant(p_ + 1, rows.size(), intercept_);
    X_.gather(rows.data(), nullptr, Vector::Zero(p_), gradients.topRows(p_).transpose());
    return gradients;
  }

  double pair(const Vector& gradient, const Move& direction) const override {
    return gradient.dot(direction.coef);
  }

  void factorise(const Vector& curvature, double z) override {
    curvature_ = curvature;
    intercept_form_ = intercept_ ? 1 / curvature.sum() : 0;
    mean_ = intercept_ ? X_.multiply_transposed(intercept_form_ * curvature) : Vector::Zero(p_);
    std::vector<Index> rows;
    std::vector<double> roots;
    for (Index i = 0; i < n_; ++i)
      if (curvature[i] != 0) rows.push_back(i), roots.push_back(std::sqrt(curvature[i]));
    factor_.compute(p_, [&](Matrix& A) {
      A.setZero();
      for_each_strip(rows.size(), [&](Index first, View<double> strip) {
        X_.gather(&rows[first], &roots[first], mean_, strip);
        linalg::syrk(1, strip.transpose(), 1, A);
      });
      A.diagonal().array() += 2 * z;
    });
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
    std::vector<Index> rows(n_);
    std::iota(rows.begin(), rows.end(), 0);
    Vector form(n_);
    for_each_strip(n_, [&](Index first, View<double> strip) {
      X_.gather(&rows[first], nullptr, mean_, strip);
      linalg::trmm(linalg::Triangle::lower, factor_.lower(), strip.transpose());
      linalg::squared_row_norms<double>(strip, &form[first]);
    });
    form.array() += intercept_form_;
    return {form, 1 - curvature_.array() * form.array(), Vector::Constant(n_, error)};
  }

 private:
  Vector with_intercept(const Vector& head, double last) const {
    Vector whole(p_ + 1);
    whole.head(p_) = head;
    whole[p_] = intercept_ ? last : 0;
    return whole;
  }

  template <class Body>
  void for_each_strip(Index rows, Body body) {
    linalg::for_each_panel(
        rows, p_, [&](Index first, Index count) { body(first, panel_.shape(count, p_, true)); });
  }

  Index n_, p_;
  bool intercept_;
  RowSweep X_;
  linalg::Panel<double> panel_;
  Factor factor_;
  Vector curvature_, mean_;
  double intercept_form_ = 0;
};

}  // namespace

std::unique_ptr<Side> primal_side(linalg::Design X, bool intercept) {
  return std::make_unique<PrimalSide>(std::move(X), intercept);
}

}  // namespace rmtfast::robust
