// Covariances with no structure. Their inverses are in dense_real.cpp and dense_complex.cpp.
#pragma once

#include "theory/mixture/structure.hpp"

namespace rmtfast::theory {

class Dense final : public Structure {
 public:
  // `covariances` is [Σ_1 … Σ_k] and must outlive the object; `roots` are lower triangular.
  Dense(Matrix means, MatrixRef covariances, std::vector<Matrix> roots);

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

  // Refuses a workspace of so many p×p matrices if it does not fit in memory.
  void require_workspace(Index matrices) const;

  Matrix apply(Index a, MatrixRef V) const override;
  void apply_root(Index a, View<double> V) const override;
  Vector eigenvalues(const Vector& w) const override;
  double phase(const VectorOf<Complex>& w, Complex z) const override;
  Index rank(const std::vector<bool>& chosen, bool with_means) const override;
  double round_off() const override;
  double flops() const override;

 private:
  std::unique_ptr<Inverse<double>> real_inverse() const override;
  std::unique_ptr<Inverse<Complex>> complex_inverse() const override;

  MatrixRef covariances_;
  std::vector<Matrix> roots_;
};

}  // namespace rmtfast::theory
