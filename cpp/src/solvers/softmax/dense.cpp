// Dense ALO, equation (S3). Only differences of scores matter, so the unknowns are the k − 1
// differences from the last class. Their penalty is z(I − 11ᵀ/k), and the Hessian has no null
// space.
#include "base/checks.hpp"
#include "linalg/inverse_factor.hpp"
#include "solvers/softmax/factors.hpp"

namespace rmtfast::softmax {
namespace {

class DenseFactors : public Factors {
 public:
  explicit DenseFactors(const Problem& problem)
      : problem_(problem), d_(problem.features.size()), m_(problem.classes - 1) {
    require_memory(24.0 * order() * order(), join("a ", order(), " x ", order(), " Hessian"));
  }

  bool compute(const Vector& weights, const MatrixOf<float>& residuals, double z,
               Matrix* shifts) override {
    const Matrix hessian = assemble(weights, residuals, z);
    factor_.compute(order(), [&](Matrix& lower) { lower = hessian; });
    factor_.invert();
    if (shifts) leave_one_out(weights, residuals, *shifts);
    return true;
  }

  void solve(Matrix& gradient) const override {
    factor_.solve(Eigen::Map<Vector>(gradient.data(), order()));
    gradient.col(m_).setZero();
  }

  double condition() const override { return factor_.condition(); }
  double cost_in_passes() const override {
    return order() * (1 + 1.0 * order() / problem_.rows()) / 16;
  }

 private:
  Index order() const { return d_ * m_; }
  static Index pair(Index a, Index b) { return a * (a + 1) / 2 + b; }

  // Row i, column pair(a, b) is ωᵢ(Dᵢ)_ab, for a ≥ b.
  Matrix curvatures(const Vector& weights, const MatrixOf<float>& residuals, Index first,
                    Index count) const {
    Matrix pi = residuals.middleRows(first, count).cast<double>();
    for (Index i = 0; i < count; ++i) {
      double& own = pi(i, problem_.labels[first + i]);
      own = std::max(1 + own, 1e-30);
    }
    Matrix D = Matrix::Zero(count, pair(m_, 0));
    for (Index a = 0; a < m_; ++a) {
      for (Index b = 0; b <= m_; ++b) {
        if (b == a) continue;
        const Vector both =
            weights.segment(first, count).cwiseProduct(pi.col(a)).cwiseProduct(pi.col(b));
        D.col(pair(a, a)) += both;
        if (b < a) D.col(pair(a, b)) = -both;
      }
    }
    return D;
  }

  Matrix assemble(const Vector& weights, const MatrixOf<float>& residuals, double z) const {
    Matrix hessian = Matrix::Zero(order(), order());
    const auto part = [&](Index a, Index b) { return hessian.block(a * d_, b * d_, d_, d_); };
    Panel<double> panel;
    for_each_panel(problem_.rows(), d_ + m_ * m_, [&](Index first, Index count) {
      const MatrixRef x = problem_.features.block(first, count, panel);
      const Matrix roots = curvatures(weights, residuals, first, count).cwiseAbs().cwiseSqrt();
      Matrix scaled(d_, count);
      for (Index a = 0; a < m_; ++a) {
        for (Index b = 0; b <= a; ++b) {
          for (Index i = 0; i < count; ++i)
            scaled.col(i) = roots(i, pair(a, b)) * Eigen::Map<const Vector>(&x(0, i), d_);
          linalg::syrk(a == b ? 1 : -1, scaled, 1, part(a, b));
        }
      }
    });
    for (Index a = 0; a < m_; ++a) {
      for (Index b = 0; b <= a; ++b) {
        linalg::mirror_lower(part(a, b));
        part(a, b).diagonal() +=
            fit::penalty_curvature(z) * ((a == b) - 1.0 / (m_ + 1)) * problem_.features.penalty();
      }
    }
    return hessian;
  }

  // Row i, column pair(a, b) is xᵢᵀ(A⁻¹)_ab xᵢ. Each block holds its symmetric part's lower
  // triangle, with half the diagonal.
  Matrix forms(const Matrix& halves, MatrixRef x) const {
    Matrix q(x.cols(), pair(m_, 0)), product(d_, x.cols());
    for (Index a = 0; a < m_; ++a) {
      for (Index b = 0; b <= a; ++b) {
        linalg::copy<double, double>(x, product);
        linalg::trmm(linalg::Triangle::lower, halves.block(a * d_, b * d_, d_, d_), product);
        for (Index i = 0; i < x.cols(); ++i)
          q(i, pair(a, b)) = 2 * product.col(i).dot(Eigen::Map<const Vector>(&x(0, i), d_));
      }
    }
    return q;
  }

  Matrix halved_inverse() const {
    Matrix inverse = factor_.lower();
    linalg::lower_gram(inverse);
    for (Index a = 0; a < m_; ++a) {
      for (Index b = 0; b <= a; ++b) {
        auto part = inverse.block(a * d_, b * d_, d_, d_);
        if (b < a) part = Matrix((part + part.transpose()) / 2);
        part.diagonal() /= 2;
      }
    }
    return inverse;
  }

  void leave_one_out(const Vector& weights, const MatrixOf<float>& residuals,
                     Matrix& shifts) const {
    const Matrix halves = halved_inverse();
    shifts.setZero(problem_.rows(), m_ + 1);
    Panel<double> panel;
    Matrix q(m_, m_), D(m_, m_), slack(m_, m_);
    Vector shift(m_);
    for_each_panel(problem_.rows(), d_ + m_ * m_, [&](Index first, Index count) {
      const Matrix all_q = forms(halves, problem_.features.block(first, count, panel));
      const Matrix all_D = curvatures(weights, residuals, first, count);
      for (Index i = 0, row = first; i < count; ++i, ++row) {
        for (Index a = 0; a < m_; ++a) {
          for (Index b = 0; b <= a; ++b) {
            q(a, b) = q(b, a) = all_q(i, pair(a, b));
            D(a, b) = D(b, a) = all_D(i, pair(a, b));
          }
        }
        for (Index a = 0; a < m_; ++a) {
          shift[a] = weights[row] * q.col(a).dot(residuals.row(row).head(m_).cast<double>());
          for (Index b = 0; b < m_; ++b) slack(a, b) = (a == b) - q.col(a).dot(D.col(b));
        }
        // Where the row alone holds a direction, rounding may leave I − qD singular.
        slack.diagonal().array() += 1e-14;
        if (!linalg::solve(slack, shift)) shift.setConstant(std::nan(""));
        shifts.row(row).head(m_) = shift.transpose();
        shifts.row(row).array() -= shift.sum() / (m_ + 1);
      }
    });
  }

  const Problem& problem_;
  Index d_, m_;
  linalg::InverseFactor factor_;
};

}  // namespace

bool suits_dense_factors(const Problem& problem) {
  constexpr double most_operations = 2e9;

  const double n = problem.rows(), m = problem.classes - 1, order = m * problem.features.size();
  const double operations = order * order * (n + order) + 30 * n * m * m * m;
  return problem.is_softmax() && (problem.classes == 2 || operations <= most_operations);
}

std::unique_ptr<Factors> dense_factors(const Problem& problem) {
  return std::make_unique<DenseFactors>(problem);
}

}  // namespace rmtfast::softmax
