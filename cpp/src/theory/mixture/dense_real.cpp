// The inverse of a dense combination with real weights, through its Cholesky factor.
#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "linalg/inverse_factor.hpp"
#include "linalg/lapack.hpp"
#include "linalg/triangular.hpp"
#include "theory/mixture/dense_structure.hpp"

namespace rmtfast::theory {
namespace {

using namespace linalg;

void copy_lower(const Matrix& from, Matrix& to) {
  const Index p = from.rows();
  to.resize(p, p);
  for (Index j = 0; j < p; ++j) std::copy_n(&from(j, j), p - j, &to(j, j));
}

// With Σ w_a Σ_a + zI = LLᵀ and Σ_a = F_a F_aᵀ, all triangular, tr Σ_a P Σ_b P = tr A_a A_b for
// A_a = (L⁻¹F_a)(L⁻¹F_a)ᵀ. That takes a third of the work of the product PΣ_a, and loses nothing
// to the large entries that P has where Σ_a is singular.
class RealInverse final : public Inverse<double> {
 public:
  explicit RealInverse(const Dense& dense)
      : dense_(dense), p_(dense.dimension()), work_(dense.classes()) {
    dense.require_workspace(3 * dense.classes() + 2);
    whitener_.setZero(p_, p_);
  }

  bool factor(const Vector& w, double z) override {
    dense_.combine(w, z, whitener_);
    w_ = w;
    z_ = z;
    return invert_cholesky_factor(View<double>(whitener_));
  }

  Traces<double> traces(bool pairs) override {
    const Index k = dense_.classes();
    if (!pairs) {
      Matrix& P = work_[0];
      copy_lower(whitener_, P);
      lower_gram(P);
      std::vector<MatrixRef> covariances;
      for (Index a = 0; a < k; ++a) covariances.emplace_back(dense_.covariance(a));
      return {P.trace(), traces_of_products(covariances, {P}), {}};
    }
    Traces<double> result{0, Vector::Zero(k), {}};
    for (Index j = 0; j < p_; ++j) result.plain += whitener_.col(j).tail(p_ - j).squaredNorm();
    Index heaviest = 0;
    w_.cwiseProduct(dense_.traces()).maxCoeff(&heaviest);
    for (Index a = 0; a < k; ++a) {
      if (a != heaviest) result.classes[a] = whiten(a);
    }
    // The last A_a follows from the others, unless that would cost over three digits.
    const double p = static_cast<double>(p_);
    const double share = 1 - (z_ * result.plain + w_.dot(result.classes)) / p;
    const double condition = w_.cwiseAbs().dot(dense_.traces()) / p * result.plain / p;
    result.classes[heaviest] =
        share > 1e-3 * (1 + condition) ? complement(heaviest) : whiten(heaviest);
    const std::vector<MatrixRef> whitened(work_.begin(), work_.end());
    result.pairs = traces_of_products(whitened, whitened);
    return result;
  }

  Vector squared_traces() override {
    const Matrix P = dense();
    Vector result(dense_.classes());
    for (Index a = 0; a < result.size(); ++a) {
      work_[0] = P;
      apply_transposed_triangle(dense_.root(a), work_[0]);
      result[a] = work_[0].squaredNorm();
      checkpoint();
    }
    return result;
  }

  Matrix apply(MatrixRef V) override {
    Matrix Y = half(V);
    apply_transposed_triangle(whitener_, Y);
    return Y;
  }

  Matrix forms(MatrixRef V) override {
    const Matrix Y = half(V);
    return product(Y.transpose(), Y);
  }

  Sandwiches<double> sandwiches(MatrixRef V, const Matrix& K) override {
    const Index k = dense_.classes(), r = V.cols();
    const Matrix Y = apply(V);
    Sandwiches<double> result{product(Y.transpose(), Y), {}, {}};
    Matrix Z(p_, r * k);
    for (Index a = 0; a < k; ++a) {
      auto block = Z.middleCols(a * r, r);
      block = Y;
      apply_transposed_triangle(dense_.root(a), block);
      result.classes.push_back(product(block.transpose(), block));
      if (K.size() > 0) apply_triangle(dense_.root(a), block);
    }
    if (K.size() == 0) return result;
    apply_triangle(whitener_, Z);
    Matrix ZK(p_, r * k);
    for (Index a = 0; a < k; ++a) {
      gemm(1.0, Z.middleCols(a * r, r), K, 0.0, ZK.middleCols(a * r, r));
    }
    result.pairs = product(MatrixRef(Z.data(), k, p_ * r, p_ * r, 1),
                           MatrixRef(ZK.data(), p_ * r, k, 1, p_ * r));
    return result;
  }

  Matrix dense() override {
    Matrix P = whitener_;
    lower_gram(P);
    mirror_lower(P);
    return P;
  }

 private:
  // L⁻¹V
  Matrix half(MatrixRef V) const {
    Matrix Y = V.eigen();
    apply_triangle(whitener_, Y);
    return Y;
  }

  // Sets work[a] = A_a, and returns its trace.
  double whiten(Index a) {
    copy_lower(dense_.root(a), work_[a]);
    multiply_triangles(whitener_, work_[a]);
    outer_square(work_[a]);
    return work_[a].trace();
  }

  // The same at half the cost, from Σ w_b A_b + zL⁻¹L⁻ᵀ = I.
  double complement(Index a) {
    copy_lower(whitener_, work_[a]);
    outer_square(work_[a]);
    for (Index j = 0; j < p_; ++j) {
      auto column = work_[a].col(j).tail(p_ - j);
      column *= -z_ / w_[a];
      column[0] += 1 / w_[a];
      for (Index b = 0; b < w_.size(); ++b) {
        if (b != a) column -= w_[b] / w_[a] * work_[b].col(j).tail(p_ - j);
      }
    }
    return work_[a].trace();
  }

  const Dense& dense_;
  Index p_;
  Vector w_;
  double z_ = 0;
  Matrix whitener_;           // L⁻¹, zero above the diagonal.
  std::vector<Matrix> work_;  // One for each class.
};

}  // namespace

std::unique_ptr<Inverse<double>> Dense::real_inverse() const {
  return std::make_unique<RealInverse>(*this);
}

}  // namespace rmtfast::theory
