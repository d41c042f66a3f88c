// The Hessian of the loss with only the classes that each row might be taken for. A good fit leaves
// few of them, so a product takes far fewer than the 4ndk operations of a pass.
#pragma once

#include <optional>

#include "solvers/softmax/problem.hpp"

namespace rmtfast::softmax {

class SparseHessian {
 public:
  // Drops the entries of less than `dropped` times their class's mean curvature. Nothing, if too
  // many would remain to beat a dense product.
  static std::optional<SparseHessian> of(const Problem& problem, const Vector& weights,
                                         const MatrixOf<float>& residuals, double dropped);

  // V is d×k.
  template <class T>
  Matrix times(const Matrix& V) const;

 private:
  // Those of a panel of rows, class by class: class c's lie from starts[c] to starts[c + 1].
  struct Entries {
    std::vector<std::int32_t> rows, starts{0};
    std::vector<float> residuals;
    std::vector<std::int32_t> of_label;  // Under the softmax, each row's entry for its own class.
  };

  SparseHessian(const Problem& problem, const Vector& weights);
  Entries entries_of(Index first, View<const float> residuals, const Vector& least) const;
  // Multiplies each row's moves by its weighted Hessian.
  template <class T>
  void apply_curvature(const Entries& entries, const T* weights, T* moves) const;

  const Problem* problem_;
  double unit_;
  Vector weights_;  // Over the unit, which keeps float far from its limits.
  Stripes stripes_;
  std::vector<std::vector<Entries>> by_stripe_;
};

}  // namespace rmtfast::softmax
