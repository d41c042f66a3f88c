// A ridge problem with its smaller Gram matrix reduced to tridiagonal form.
#pragma once

#include <memory>

#include "linalg/tridiagonal.hpp"
#include "rmtfast/ridge.hpp"
#include "data/accuracy.hpp"
#include "data/scatter.hpp"

namespace rmtfast::sample {

struct RidgeProblem {
  Data X;
  Matrix Y;
  Vector weights;  // Empty, or positive.
  bool intercept = false;

  Index rows() const { return X.rows(); }
  double weight(Index row) const { return weights.size() ? weights[row] : 1; }
  bool dual() const { return X.cols() >= X.rows() - intercept; }
  RidgeProblem select_rows(const IndexVector& rows) const;
};

// With shares ω = w/Σw, A = √ω (X − x̄) and B = √ω (Y − ȳ):
//   primal   AᵀA = W T Wᵀ, W is p×p               rhs = WᵀAᵀB
//   dual     AAᵀ = W T Wᵀ, W is n×(n − intercept)  rhs = WᵀB
// In the dual, an intercept takes the direction √ω out of W.
struct Reduction {
  Method method = Method::double_gram;
  bool dual = false, intercept = false;
  std::shared_ptr<const Scatter> sums;
  linalg::Tridiagonal T;
  linalg::Interval spectrum;
  Matrix basis;                  // W, unless the method is single_gram.
  MatrixOf<float> single_basis;  // W, if it is.
  Matrix rhs;
  double weight_ratio = 1;  // The largest weight over the least.

  Index order() const { return T.order(); }
  double y_variance() const { return sums->squares.sum() / sums->weight; }
  template <class Real>
  const MatrixOf<Real>& basis_in() const {
    if constexpr (std::is_same_v<Real, float>) {
      return single_basis;
    } else {
      return basis;
    }
  }
  // WB and WᵀB.
  Matrix from_basis(MatrixRef B) const;
  Matrix to_basis(MatrixRef B) const;

  // out = X(rows, col…) − x̄
  template <class Real>
  void read_centred(const Data& X, Rows rows, Index col, View<Real> out) const;

  // An estimate of the error that rounding leaves in leave-one-out residuals, relative to the
  // spread of Y, where no row has 1 − h below `slack`; and how much of it the method may leave.
  double rounding(double z, double slack = 1) const;
  Vector rounding(const Vector& z, const Vector& slack) const;
  double tolerance() const { return tolerance_of(method); }
  double epsilon() const { return epsilon_of(method); }
  // The scale on which T was rounded.
  double noise() const { return spectrum.upper + sums->cancelled / sums->weight; }
  double condition(double z) const { return (noise() + z) / (spectrum.lower + z); }
};

// From the sums of the columns' side, or of the rows' side with the rows' `weights`.
Reduction reduce_columns(std::shared_ptr<const Scatter> sums, Method method, bool intercept);
Reduction reduce_rows(std::shared_ptr<const Scatter> sums, Method method, bool intercept,
                      const Vector& weights);

// Refuses a problem whose reduction, in floats if `single`, cannot fit in memory.
void require_workspace(const RidgeProblem& problem, bool single);

// From the data. Floats are used where the data are floats and their scale allows it.
Reduction reduce(const RidgeProblem& problem, Method method);

// The same problem by QR and SVD of A itself, which halves the digits lost.
Reduction reduce_by_svd(const RidgeProblem& problem, const Reduction& rough);

}  // namespace rmtfast::sample
