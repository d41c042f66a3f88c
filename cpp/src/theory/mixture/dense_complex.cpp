// The inverse of a dense combination with complex weights, by LU.
#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "linalg/lapack.hpp"
#include "theory/mixture/dense_structure.hpp"

namespace rmtfast::theory {
namespace {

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

}  // namespace

std::unique_ptr<Inverse<Complex>> Dense::complex_inverse() const {
  return std::make_unique<ComplexInverse>(*this);
}

}  // namespace rmtfast::theory
