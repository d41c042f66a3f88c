// The Hessian of the loss with only the classes that each row might be taken for. A good fit leaves
// few of them, so a product takes far fewer than the 4ndk operations of a pass.
#pragma once

#include <optional>

#include "solvers/softmax/stripes.hpp"

namespace rmtfast::softmax {

class SparseHessian {
 public:
  // Drops at most the share `dropped` of each class's curvature. Nothing, if too many entries would
  // remain to beat a dense product.
  static std::optional<SparseHessian> of(const Problem& problem, const Vector& weights,
                                         const MatrixOf<float>& residuals, double dropped);

  // V is d×k.
  template <class T>
  Matrix times(const Matrix& V) const;

 private:
  struct Entry {
    std::int32_t column;
    float residual;
  };
  // Row i of the stripe has the entries from starts[i] to starts[i + 1].
  struct Stripe {
    std::vector<Entry> entries;
    std::vector<Index> starts{0};
  };

  SparseHessian(const Problem& problem, const Vector& weights, const MatrixOf<float>& residuals,
                const Vector& least_masses);

  const Problem* problem_;
  const Vector* weights_;
  std::vector<Stripe> by_stripe_;
};

}  // namespace rmtfast::softmax
