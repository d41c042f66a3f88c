// Columns of Q = (XᵀDX + I)⁻¹, for an X that is centred under the rows' curvatures D > 0.
#pragma once

#include "data/block_operator.hpp"
#include "linalg/inverse_factor.hpp"

namespace rmtfast::explain {

class InverseHessian {
 public:
  // About `wanted` columns will be asked for. Few of a large Q come from conjugate gradients, and
  // others from a factor of the smaller Gram matrix.
  InverseHessian(const Data& X, const Vector& curvature, Index wanted);

  // For a run c of columns.
  struct Columns {
    Matrix rows;    // (X·Q)(rows, c)
    Matrix corner;  // Q(c, c)
  };
  Columns columns(Index first, Index count, const IndexVector& rows) const;

  static bool can_factorise(const Data& X, Index wanted);

 private:
  enum class Method { primal, dual, iterative };

  Design centred(const IndexVector& rows) const { return {A_.X.select_rows(rows), A_.centre}; }
  void solve_iteratively(Matrix& B) const;

  Design A_;  // √D·X
  Method method_;
  linalg::InverseFactor factor_;
  std::shared_ptr<const BlockOperator<double>> products_;
};

// Turns U = (X·Q)(rows, g) into U·L⁻ᵀ, and `corner` from Q_gg into its Cholesky factor L. Then
// U·L⁻ᵀ·L⁻¹ is what the other columns do not predict of block g. False if rounding forbids it.
[[nodiscard]] bool whiten(View<double> U, Matrix& corner);

// Runs body(g, U, Q_gg) for each of the ascending `blocks`, solving for neighbours together.
void for_each_block(const InverseHessian& Q, const IndexVector& bounds,
                    const std::vector<Index>& blocks, const IndexVector& rows,
                    const std::function<void(Index, View<double>, Matrix&)>& body);

}  // namespace rmtfast::explain
