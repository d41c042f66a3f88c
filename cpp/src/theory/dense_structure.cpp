// Covariances with no structure: a Cholesky factorisation for real weights, LU for complex ones.
#include <limits>

#include "linalg/checks.hpp"
#include "linalg/lapack.hpp"
#include "linalg/parallel.hpp"
#include "theory/covariance.hpp"
#include "theory/structure.hpp"
#include "theory/triangular.hpp"

namespace rmtfast::theory {
namespace {

using linalg::Triangle;

class Dense final : public Structure {
 public:
  Dense(Matrix means, MatrixRef covariances, std::vector<Matrix> roots)
      : covariances_(covariances), roots_(std::move(roots)) {
    means_ = std::move(means);
    traces_.resize(classes());
    for (Index a = 0; a < classes(); ++a) traces_[a] = covariance(a).trace();
  }

  Eigen::Map<const Matrix> covariance(Index a) const {
    return {&covariances_(0, a * dimension()), dimension(), dimension()};
  }
  const Matrix& root(Index a) const { return roots_[a]; }

  // lower(sum) = Σ w_a Σ_a + zI
  template <class T>
  void combine(const VectorOf<T>& w, T z, MatrixOf<T>& sum) const {
    const Index p = dimension();
    for (Index j = 0; j < p; ++j) {
      auto column = sum.col(j).tail(p - j);
      column = w[0] * covariance(0).col(j).tail(p - j);
      for (Index a = 1; a < classes(); ++a) column += w[a] * covariance(a).col(j).tail(p - j);
      column[0] += z;
    }
  }

  void require_workspace(Index matrices) const {
    const double bytes = 8.0 * dimension() * dimension() * matrices;
    if (bytes > 64e6)
      require_memory(bytes, join("the theory of a dense mixture at p = ", dimension()));
  }

  Matrix apply(Index a, MatrixRef V) const override { return linalg::product(covariance(a), V); }

  void apply_root(Index a, View<double> V) const override {
    linalg::trmm(Triangle::lower, root(a), V);
  }

  Vector eigenvalues(const Vector& w) const override {
    Matrix sum = Matrix::Zero(dimension(), dimension());
    combine(w, 0.0, sum);
    return linalg::symmetric_eigen(sum, false);
  }

  double phase(const VectorOf<Complex>& w, Complex z) const override {
    MatrixOf<Complex> sum(dimension(), dimension());
    combine(w, z, sum);
    return linalg::symmetric_phase(sum);
  }

  Index rank(const std::vector<bool>& chosen, bool with_means) const override {
    // Each term is brought to unit size, so that none hides another.
    Matrix sum = Matrix::Zero(dimension(), dimension());
    for (Index a = 0; a < classes(); ++a) {
      if (!chosen[a]) continue;
      if (traces_[a] > 0) sum += covariance(a) / traces_[a];
      const double length = with_means ? means_.col(a).squaredNorm() : 0;
      if (length > 0) linalg::syrk(1 / length, means_.col(a), 1.0, sum);
    }
    return equilibrated_factor(sum).cols();
  }

  double round_off() const override { return std::numeric_limits<double>::epsilon(); }
  double flops() const override { return (classes() + 1) * std::pow(dimension(), 3); }

 private:
  std::unique_ptr<Inverse<double>> real_inverse() const override;
  std::unique_ptr<Inverse<Complex>> complex_inverse() const override;

  MatrixRef covariances_;
  std::vector<Matrix> roots_;
};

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
    return invert_cholesky_factor(whitener_);
  }

  Traces<double> traces(bool pairs) override {
    const Index k = dense_.classes();
    if (!pairs) {
      Matrix& P = work_[0];
      copy_lower(whitener_, P);
      inner_square(P);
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
    return linalg::product(Y.transpose(), Y);
  }

  Sandwiches<double> sandwiches(MatrixRef V, const Matrix& K) override {
    const Index k = dense_.classes(), r = V.cols();
    const Matrix Y = apply(V);
    Sandwiches<double> result{linalg::product(Y.transpose(), Y), {}, {}};
    Matrix Z(p_, r * k);
    for (Index a = 0; a < k; ++a) {
      auto block = Z.middleCols(a * r, r);
      block = Y;
      apply_transposed_triangle(dense_.root(a), block);
      result.classes.push_back(linalg::product(block.transpose(), block));
      if (K.size() > 0) apply_triangle(dense_.root(a), block);
    }
    if (K.size() == 0) return result;
    apply_triangle(whitener_, Z);
    Matrix ZK(p_, r * k);
    for (Index a = 0; a < k; ++a) {
      linalg::gemm(1.0, Z.middleCols(a * r, r), K, 0.0, ZK.middleCols(a * r, r));
    }
    result.pairs = linalg::product(MatrixRef(Z.data(), k, p_ * r, p_ * r, 1),
                                   MatrixRef(ZK.data(), p_ * r, k, 1, p_ * r));
    return result;
  }

  Matrix dense() override {
    Matrix P = whitener_;
    inner_square(P);
    linalg::mirror_lower(P);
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

class ComplexInverse final : public Inverse<Complex> {
  using Complexes = MatrixOf<Complex>;

 public:
  explicit ComplexInverse(const Dense& dense) : dense_(dense), p_(dense.dimension()) {
    dense.require_workspace(4 * dense.classes() + 4);
    P_.resize(p_, p_);
  }

  bool factor(const VectorOf<Complex>& w, Complex z) override {
    dense_.combine(w, z, P_);
    linalg::mirror_lower<Complex>(P_);
    return linalg::invert<Complex>(P_);
  }

  Traces<Complex> traces(bool pairs) override {
    const Index k = dense_.classes();
    Traces<Complex> result{P_.trace(), VectorOf<Complex>(k), {}};
    for (Index a = 0; a < k; ++a) result.classes[a] = P_.cwiseProduct(dense_.covariance(a)).sum();
    if (!pairs) return result;
    products_.resize(p_ * p_, k);
    result.pairs.resize(k, k);
    for (Index a = 0; a < k; ++a) {
      times_covariance(P_, a, &products_(0, a));
      scratch_.resize(p_, p_);
      linalg::copy<Complex, Complex>({&products_(0, a), p_, p_, p_, 1}, scratch_);
      linalg::gemm<Complex>(1, products_.leftCols(a + 1).transpose(),
                            {scratch_.data(), p_ * p_, 1, 1, p_ * p_}, 0,
                            result.pairs.col(a).head(a + 1));
      checkpoint();
    }
    linalg::mirror_lower<Complex>(result.pairs.transpose());
    return result;
  }

  VectorOf<Complex> squared_traces() override {
    VectorOf<Complex> result(dense_.classes());
    scratch_.resize(p_, p_);
    for (Index a = 0; a < result.size(); ++a) {
      times_covariance(P_, a, scratch_.data());
      result[a] = scratch_.cwiseProduct(P_).sum();
      checkpoint();
    }
    return result;
  }

  Complexes apply(View<const Complex> V) override { return linalg::product<Complex>(P_, V); }

  Complexes forms(MatrixRef V) override {
    const Complexes vectors = V.eigen().cast<Complex>();
    return linalg::product<Complex>(vectors.transpose(), apply(vectors));
  }

  Sandwiches<Complex> sandwiches(MatrixRef V, const Complexes& K) override {
    const Index k = dense_.classes(), r = V.cols();
    const Complexes Y = apply(Complexes(V.eigen().cast<Complex>())), rows = Y.transpose();
    Sandwiches<Complex> result{linalg::product<Complex>(rows, Y), {}, {}};
    Complexes Z(r * p_, k), KZP(r * p_, k);  // Column a holds Z_a = YᵀΣ_a, and KZ_aP.
    for (Index a = 0; a < k; ++a) {
      times_covariance(rows, a, &Z(0, a));
      const View<const Complex> Z_a(&Z(0, a), r, p_, 1, r);
      result.classes.push_back(linalg::product<Complex>(Z_a, Y));
      if (K.size() == 0) continue;
      linalg::gemm<Complex>(1, linalg::product<Complex>(K, Z_a), P_, 0, {&KZP(0, a), r, p_, 1, r});
    }
    if (K.size() > 0) result.pairs = linalg::product<Complex>(Z.transpose(), KZP);
    return result;
  }

  Complexes dense() override { return P_; }

 private:
  // out = AΣ_a, as a real product: a complex column is a real one of twice the length.
  void times_covariance(const Complexes& A, Index a, Complex* out) const {
    const Index rows = 2 * A.rows();
    linalg::gemm(1.0, {reinterpret_cast<const double*>(A.data()), rows, p_, 1, rows},
                 dense_.covariance(a), 0.0, {reinterpret_cast<double*>(out), rows, p_, 1, rows});
  }

  const Dense& dense_;
  Index p_;
  Complexes P_, scratch_, products_;
};

std::unique_ptr<Inverse<double>> Dense::real_inverse() const {
  return std::make_unique<RealInverse>(*this);
}

std::unique_ptr<Inverse<Complex>> Dense::complex_inverse() const {
  return std::make_unique<ComplexInverse>(*this);
}

}  // namespace

std::unique_ptr<Structure> dense_structure(Matrix means, MatrixRef covariances,
                                           std::vector<Matrix> roots) {
  return std::make_unique<Dense>(std::move(means), covariances, std::move(roots));
}

}  // namespace rmtfast::theory
