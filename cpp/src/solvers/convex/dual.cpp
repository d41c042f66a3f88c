// The n×n side: β = Xᵀα, the scores are Kα + b with K = XXᵀ, and a gradient r stands for Xᵀr.
// With S = √D, a Newton step solves B = SKS + 2zI. An intercept keeps Σα = 0, so adding a constant
// to K changes no solution; it removes the null vector that centring has given K.
//
// Large columns U would drown the others in K, and Uᵀα would cancel. They are taken out of X and
// get coefficients γ, so a Move is (α, γ, b). Those and the intercept, V = (U, 1), are eliminated
// through C = (SV)ᵀB⁻¹SV + diag(1, …, 1, 0), whose Cholesky factor is blind to their scales.
#include <algorithm>
#include <cmath>
#include <limits>

#include "data/columns.hpp"
#include "linalg/blas.hpp"
#include "solvers/convex/side.hpp"

namespace rmtfast::convex {
namespace {

class DualSide : public Side {
 public:
  // The first `free` of the large columns carry no penalty.
  DualSide(Design X, bool intercept, IndexVector large, Index free)
      : n_(X.rows()),
        m_(large.size()),
        intercept_(intercept),
        large_(std::move(large)),
        U_(read_columns(X, large_)),
        X_(without_columns(std::move(X), large_)),
        K_(row_gram<double>(X_)) {
    penalty_.setOnes(n_ + m_ + 1);
    penalty_.segment(n_, free).setZero();
    penalty_[n_ + m_] = 0;
    if (!intercept_) return;
    Vector norms = K_.diagonal();
    std::nth_element(norms.begin(), norms.begin() + n_ / 2, norms.end());
    const double typical = norms[n_ / 2] > 0 ? norms[n_ / 2] : norms.mean();
    shares_ = (K_.diagonal().array() > 1e3 * typical).select(0, Vector::Ones(n_));
    shares_ /= shares_.sum();
    K_.array() += typical / n_;
  }

  void score(Move& move) override {
    auto alpha = move.coef.head(n_);
    if (intercept_) alpha -= alpha.sum() * shares_;
    move.scores.setConstant(n_, move.coef[n_ + m_]);
    linalg::symm(1, K_, alpha, 1, move.scores);
    if (m_) linalg::gemm(1, U_, move.coef.segment(n_, m_), 1, move.scores);
  }

  Vector gradient(const Vector& slope) override {
    Vector whole = Vector::Zero(size());
    whole.head(n_) = slope;
    if (m_) linalg::gemm(1, U_.transpose(), slope, 0, whole.segment(n_, m_));
    return whole;
  }

  Vector curve(Move& move, const Vector& curvature) override {
    score(move);
    return gradient(curvature.cwiseProduct(move.scores));
  }

  Matrix score_gradients(const IndexVector& rows) override {
    Matrix gradients = Matrix::Zero(size(), rows.size());
    for (Index k = 0; k < rows.size(); ++k) {
      gradients(rows[k], k) = 1;
      gradients.col(k).segment(n_, m_) = U_.row(rows[k]);
    }
    return gradients;
  }

  double pair(const Vector& gradient, const Move& direction) const override {
    if (m_ == 0) return gradient.head(n_).dot(direction.scores);
    const auto gamma = direction.coef.segment(n_, m_);
    return gradient.head(n_).dot(direction.scores - linalg::product(U_, gamma)) +
           gradient.segment(n_, m_).dot(gamma);
  }

  // A curvature of zero is raised to one far too small to matter. All that belongs to such a
  // sample scales with its S, so dividing by S loses nothing.
  void factorise(const Vector& curvature, double z, bool) override {
    ridge_ = fit::penalty_curvature(z);
    const double largest = curvature.maxCoeff();
    const double relevant = ridge_ / (K_.diagonal().maxCoeff() + U_.squaredNorm());
    root_ = curvature.cwiseSqrt().cwiseMax(
        1e-20 * std::sqrt(std::min(largest > 0 ? largest : 1, relevant)));
    factor_.compute(n_, [&](Matrix& B) {
      for (Index j = 0; j < n_; ++j)
        B.col(j).tail(n_ - j) = root_[j] * K_.col(j).tail(n_ - j).cwiseProduct(root_.tail(n_ - j));
      B.diagonal().array() += ridge_;
    });
    if (eliminated() == 0) return;
    rooted_.resize(n_, eliminated());
    rooted_.leftCols(m_) = root_.asDiagonal() * U_;
    if (intercept_) rooted_.col(m_) = root_;
    solved_ = rooted_;
    factor_.solve(solved_);
    schur_.compute(eliminated(), [&](Matrix& C) {
      linalg::gemm(1, rooted_.transpose(), solved_, 0, C);
      C.diagonal().head(m_) += penalty_.segment(n_, m_);
    });
  }

  // For a gradient (r, g) and δ = (δγ, δb): δα = Sv, where Bv + SVδ = S⁻¹r,
  // δγ − Uᵀδα = (g − Uᵀr)/2z and 1ᵀδα = 0.
  void solve(View<double> gradients) const override {
    const View<double> head = gradients.middleRows(0, n_);
    const View<double> delta = gradients.middleRows(n_, eliminated());
    gradients.eigen().row(n_ + m_).setZero();
    if (m_) linalg::gemm(-1 / ridge_, U_.transpose(), head, 1 / ridge_, delta.middleRows(0, m_));
    head.eigen().array().colwise() /= root_.array();
    factor_.solve(head);
    if (eliminated()) {
      linalg::gemm(1, rooted_.transpose(), head, 1, delta);
      schur_.solve(delta);
      linalg::gemm(-1, solved_, delta, 1, head);
    }
    head.eigen().array().colwise() *= root_.array();
  }

  Index steps_per_factorisation() const override { return n_ / 48; }

  double condition() override {
    if (!factor_.inverted()) {
      const Vector diagonal = root_.cwiseProduct(K_.diagonal()).cwiseProduct(root_);
      pivot_excess_ = linalg::pivot_excess(factor_.lower(), diagonal, ridge_);
      factor_.invert();
    }
    if (m_ == 0) return factor_.condition();
    schur_.invert();
    return factor_.condition() + schur_.condition();
  }

  // 1 − hᵢ = 2z(B⁻¹)ᵢᵢ, less V's part. A small hᵢ is summed from terms of its own size.
  Leverage leverage() override {
    condition();
    whitened_ = Matrix::Zero(1, n_);
    double error = 4 * std::numeric_limits<double>::epsilon();
    if (eliminated()) {
      schur_.invert();
      whitened_ = std::sqrt(ridge_) * solved_.transpose();
      linalg::trmm(linalg::Triangle::lower, schur_.lower(), whitened_);
      error *= std::sqrt(schur_.condition());
    }
    Leverage result{Vector(n_), Vector(n_), Vector(n_)};
    for (Index i = 0; i < n_; ++i) {
      const double pivot = factor_.lower()(i, i) * factor_.lower()(i, i);
      const double below = ridge_ * factor_.lower().col(i).tail(n_ - i - 1).squaredNorm();
      const double of_V = whitened_.col(i).squaredNorm();
      const double slack = ridge_ * pivot + below - of_V;
      const double h = slack < 0.5 ? 1 - slack : pivot_excess_[i] - below + of_V;
      result.form[i] = std::max(h, 0.0) / root_[i] / root_[i];
      result.slack[i] = slack;
      result.slack_error[i] = error * of_V;
    }
    return result;
  }

  // The same formula off the diagonal, where I − SQS is the matrix of 1 − h.
  Matrix cross_forms(const IndexVector& rows) override {
    Matrix columns = Matrix::Zero(n_, rows.size());
    for (Index k = 0; k < rows.size(); ++k)
      columns.col(k).tail(n_ - rows[k]) = factor_.lower().col(rows[k]).tail(n_ - rows[k]);
    const Matrix of_V = whitened_(Eigen::all, rows);
    Matrix Q = linalg::product(of_V.transpose(), of_V);
    linalg::gemm(-ridge_, columns.transpose(), columns, 1, Q);
    const Vector scale = root_(rows).cwiseInverse();
    return scale.asDiagonal() * Q * scale.asDiagonal();
  }

  // Near interpolation ℓ′ is lost in the rounding of the score, but wℓ′ = −2zα still holds.
  void sharpen(Vector& slope, const Move& solution, const Leverage& leverage) const override {
    for (Index i = 0; i < n_; ++i)
      if (leverage.slack[i] < 0.5) slope[i] = -ridge_ * solution.coef[i];
  }

  Matrix coefficients(Matrix coefs) const override {
    Matrix result = multiply_transposed(X_, coefs.topRows(n_));
    result.conservativeResize(X_.cols() + 1, Eigen::NoChange);
    for (Index k = 0; k < m_; ++k) result.row(large_[k]) = coefs.row(n_ + k);
    result.row(X_.cols()) = coefs.row(n_ + m_);
    return result;
  }

 private:
  Index eliminated() const { return m_ + intercept_; }

  Index n_, m_;
  bool intercept_;
  IndexVector large_;
  Matrix U_;
  Design X_;
  Matrix K_;       // Its lower triangle.
  Vector shares_;  // Spreads the rounding of Σα over the rows, but for huge ones, which magnify it.
  linalg::InverseFactor factor_, schur_;  // Of B and of C.
  Vector root_, pivot_excess_;
  Matrix rooted_, solved_;  // SV and B⁻¹SV
  Matrix whitened_;         // W, with WᵀW = 2z·B⁻¹SV C⁻¹ (B⁻¹SV)ᵀ
  double ridge_ = 0;
};

}  // namespace

std::unique_ptr<Side> dual_side(Design X, bool intercept, const IndexVector& free,
                                const IndexVector& large) {
  IndexVector apart(free.size() + large.size());
  apart.head(free.size()) = free;
  apart.tail(large.size()) = large;
  return std::make_unique<DualSide>(std::move(X), intercept, apart, free.size());
}

}  // namespace rmtfast::convex
