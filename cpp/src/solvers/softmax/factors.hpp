// A factorised Hessian, or its diagonal blocks. It preconditions Newton's steps, and gives the
// shifts from training scores to ALO scores.
#pragma once

#include <memory>

#include "solvers/softmax/problem.hpp"

namespace rmtfast::softmax {

class Factors {
 public:
  virtual ~Factors() = default;

  // At the fit that has these residuals. Fills the n×k `shifts` unless it is null. False if float
  // is too coarse for this Hessian.
  [[nodiscard]] virtual bool compute(const Vector& weights, const MatrixOf<float>& residuals,
                                     double z, Matrix* shifts) = 0;
  // Turns a d×k gradient into a direction.
  virtual void solve(Matrix& gradient) const = 0;
  // Σⱼ Aⱼⱼ(A⁻¹)ⱼⱼ for the worst of the matrices A.
  virtual double condition() const = 0;
  // About how many passes cost as much as compute().
  virtual double cost_in_passes() const = 0;
};

// Whether the whole Hessian of a softmax is cheap enough, or no dearer than its blocks.
bool suits_dense_factors(const Problem& problem);
std::unique_ptr<Factors> dense_factors(const Problem& problem);

template <class T>
std::unique_ptr<Factors> block_factors(const Problem& problem);

}  // namespace rmtfast::softmax
