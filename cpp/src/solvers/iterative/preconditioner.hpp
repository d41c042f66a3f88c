// For each column of a batch, an inverse of what stands for its block of the Hessian,
// Σ hᵢ(xᵢ, 1)(xᵢ, 1)ᵀ + 2zI. With t = Σ hᵢ, that is
//
//   its diagonal, with the sum at 0.3 of its size, as dependent columns leave directions that only
//   the penalty curves; or, given the covariance C of the columns of X,
//   t·C + 2zI, for X centred on the column's own mean Σ hᵢxᵢ/t, which frees it of the intercept.
#pragma once

#include "data/block_operator.hpp"
#include "solvers/iterative/outline.hpp"
#include "solvers/iterative/passes.hpp"

namespace rmtfast::iterative {

template <class T>
class Preconditioner {
 public:
  explicit Preconditioner(const Outline& outline);

  Pass::Moments needs() const { return basis_ ? Pass::Moments::means : Pass::Moments::squares; }
  // Takes the memory of `moments`. `curvature` is t, and `ridge` 2z. Where `moving` is 0, so is the
  // inverse.
  void update(Block<T>& moments, const Vector& curvature, const Vector& moving, double ridge);
  // Z = M⁻¹R. Returns ⟨R, Z⟩ for each column.
  Vector apply(const Batch<T>& R, Batch<T>& Z);

 private:
  Vector apply_in_basis(const Batch<T>& R, Batch<T>& Z);

  const Outline& outline_;
  std::shared_ptr<const BlockOperator<T>> basis_;
  Block<T> inverse_, means_, rotated_;
  Vector intercept_inverse_;
};

}  // namespace rmtfast::iterative
