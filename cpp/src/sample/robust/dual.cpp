// The n×n side: β = Xᵀα, the scores are Kα + b with K = XXᵀ, and a gradient r stands for Xᵀr.
// With S = √D, a Newton step solves B = SKS + 2zI. An intercept keeps Σα = 0, so adding a constant
// to K changes no solution; it removes the null vector that centring has given K.
#include <algorithm>
#include <cmath>
#include <limits>

#include "linalg/blas.hpp"
#include "sample/robust/side.hpp"

namespace rmtfast::robust {
namespace {

class DualSide : public Side {
 public:
  DualSide(Design X, bool intercept)
      : n_(X.rows()), intercept_(intercept), X_(std::move(X)), K_(row_gram<double>(X_)) {
    if (!intercept_) return;
    Vector norms = K_.diagonal();
    std::nth_element(norms.begin(), norms.begin() + n_ / 2, norms.end());
    const double typical = norms[n_ / 2] > 0 ? norms[n_ / 2] : norms.mean();
    shares_ = (K_.diagonal().array() > 1e3 * typical).select(0, Vector::Ones(n_));
    shares_ /= shares_.sum();
    K_.array() += typical / n_;
  }

  Index size() const override { return n_ + 1; }

  void score(Move& move) override {
    auto alpha = move.coef.head(n_);
    if (intercept_) alpha -= alpha.sum() * shares_;
    move.scores.setConstant(n_, move.coef[n_]);
    linalg::symm(1, K_, alpha, 1, move.scores);
  }

  Vector gradient(const Vector& slope) override {
    Vector whole = Vector::Zero(n_ + 1);
    whole.head(n_) = slope;
    return whole;
  }

  Vector curve(Move& move, const Vector& curvature) override {
    score(move);
    return gradient(curvature.cwiseProduct(move.scores));
  }

  Matrix score_gradients(const IndexVector& rows) override {
    Matrix gradients = Matrix::Zero(n_ + 1, rows.size());
    for (Index k = 0; k < rows.size(); ++k) gradients(rows[k], k) = 1;
    return gradients;
  }

  double pair(const Vector& gradient, const Move& direction) const override {
    return gradient.head(n_).dot(direction.scores);
  }

  // A curvature of zero is raised to one far too small to matter. All that belongs to such a
  // sample scales with its S, so dividing by S loses nothing.
  void factorise(const Vector& curvature, double z, bool) override {
    ridge_ = 2 * z;
    const double largest = curvature.maxCoeff(), relevant = ridge_ / K_.diagonal().maxCoeff();
    root_ = curvature.cwiseSqrt().cwiseMax(
        1e-20 * std::sqrt(std::min(largest > 0 ? largest : 1, relevant)));
    factor_.compute(n_, [&](Matrix& B) {
      for (Index j = 0; j < n_; ++j)
        B.col(j).tail(n_ - j) = root_[j] * K_.col(j).tail(n_ - j).cwiseProduct(root_.tail(n_ - j));
      B.diagonal().array() += ridge_;
    });
    constant_ = Vector::Zero(n_);
    if (!intercept_) return;
    constant_ = root_;
    factor_.solve(constant_);
    constant_form_ = root_.dot(constant_);
  }

  // δα = Sv, where Bv + S1·δb = S⁻¹r and 1ᵀSv = 0.
  void solve(View<double> gradients) const override {
    const auto head = [&](Index k) { return Eigen::Map<Vector>(&gradients(0, k), n_); };
    for (Index k = 0; k < gradients.cols(); ++k) head(k).array() /= root_.array();
    factor_.solve(gradients.middleRows(0, n_));
    for (Index k = 0; k < gradients.cols(); ++k) {
      gradients(n_, k) = intercept_ ? root_.dot(head(k)) / constant_form_ : 0;
      head(k) = root_.cwiseProduct(head(k) - gradients(n_, k) * constant_);
    }
  }

  Index steps_per_factorisation() const override { return n_ / 48; }

  double condition() override {
    if (!factor_.inverted()) {
      const Vector diagonal = root_.cwiseProduct(K_.diagonal()).cwiseProduct(root_);
      pivot_excess_ = linalg::pivot_excess(factor_.lower(), diagonal, ridge_);
      factor_.invert();
    }
    return factor_.condition();
  }

  // 1 − hᵢ = 2z(B⁻¹)ᵢᵢ, less the intercept's part. A small hᵢ is summed from terms of its own size.
  Leverage leverage() override {
    condition();
    Leverage result{Vector(n_), Vector(n_), Vector(n_)};
    for (Index i = 0; i < n_; ++i) {
      const double pivot = factor_.lower()(i, i) * factor_.lower()(i, i);
      const double below = ridge_ * factor_.lower().col(i).tail(n_ - i - 1).squaredNorm();
      const double intercept = ridge_ * constant_[i] * (constant_[i] / constant_form_);
      const double slack = ridge_ * pivot + below - intercept;
      const double h = slack < 0.5 ? 1 - slack : pivot_excess_[i] - below + intercept;
      result.form[i] = std::max(h, 0.0) / root_[i] / root_[i];
      result.slack[i] = slack;
      result.slack_error[i] = 4 * std::numeric_limits<double>::epsilon() * intercept;
    }
    return result;
  }

  // Near interpolation ℓ′ is lost in the rounding of the score, but wℓ′ = −2zα still holds.
  void sharpen(Vector& slope, const Move& solution, const Leverage& leverage) const override {
    for (Index i = 0; i < n_; ++i)
      if (leverage.slack[i] < 0.5) slope[i] = -ridge_ * solution.coef[i];
  }

  Matrix coefficients(Matrix coefs) const override {
    Matrix result = multiply_transposed(X_, coefs.topRows(n_));
    result.conservativeResize(X_.cols() + 1, Eigen::NoChange);
    result.row(X_.cols()) = coefs.row(n_);
    return result;
  }

 private:
  Index n_;
  bool intercept_;
  Design X_;
  Matrix K_;       // Its lower triangle.
  Vector shares_;  // Spreads the rounding of Σα over the rows, but for huge ones, which magnify it.
  linalg::InverseFactor factor_;
  Vector root_, pivot_excess_;
  Vector constant_;           // B⁻¹S1
  double constant_form_ = 1;  // 1ᵀSB⁻¹S1
  double ridge_ = 0;
};

}  // namespace

std::unique_ptr<Side> dual_side(Design X, bool intercept) {
  return std::make_unique<DualSide>(std::move(X), intercept);
}

}  // namespace rmtfast::robust
