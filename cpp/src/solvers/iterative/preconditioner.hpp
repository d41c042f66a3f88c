// For each column of a batch, an inverse of what stands for its block of the Hessian,
// Σ hᵢ(xᵢ, 1)(xᵢ, 1)ᵀ + 2zI.
#pragma once

#include "solvers/iterative/outline.hpp"
#include "solvers/iterative/passes.hpp"

namespace rmtfast::iterative {

// Of a batch, at the last pass for slopes.
struct Curvatures {
  Vector totals;     // t = Σ hᵢ
  Vector moving;     // Where this is 0, so is the inverse.
  double ridge;      // 2z
  double work_done;  // Since the solver began, in passes of one fit.
};

template <class T>
class Preconditioner {
 public:
  virtual ~Preconditioner() = default;

  virtual Pass::Moments needs() const = 0;
  // Takes the memory of `moments`.
  virtual void update(Block<T>& moments, const Curvatures& curvatures) = 0;
  // Z = M⁻¹R. Returns ⟨R, Z⟩ for each column.
  virtual Vector apply(const Batch<T>& R, Batch<T>& Z) = 0;
};

// Both refer to their arguments. The second needs the outline's covariance.
template <class T>
std::unique_ptr<Preconditioner<T>> by_diagonal(const Outline& outline, const Passes& passes);
template <class T>
std::unique_ptr<Preconditioner<T>> by_covariance(const Outline& outline, Passes& passes);

}  // namespace rmtfast::iterative
