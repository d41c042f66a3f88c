// Ridge's smaller Gram matrix in tridiagonal form, equation (4). With shares ω = w/Σw,
// A = √ω (X − x̄) and B = √ω (Y − ȳ):
//
//   primal   AᵀA = W T Wᵀ, W is p×p               right-hand side WᵀAᵀB
//   dual     AAᵀ = W T Wᵀ, W is n×(n − intercept)  right-hand side WᵀB
//
// In the dual, an intercept takes the direction √ω out of W.
#pragma once

#include <cmath>
#include <memory>
#include <optional>

#include "data/design.hpp"
#include "data/scatter.hpp"
#include "rmtfast/ridge.hpp"
#include "solvers/ridge/rounding.hpp"

namespace rmtfast::sample {

struct Reduction;

// All that depends on the targets.
struct RightHandSide {
  Mean mean;
  Vector variances;       // The diagonal of BᵀB.
  double cancelled = 0;   // What removing rows has taken from their sum.
  Matrix rotated;         // order × d
  Matrix explained = {};  // QᵀB, for the unpenalised columns Q. The rest is then of B − QQᵀB.
  // `rotated` came from the product AᵀB, so it is rounded on the scale of B, not of the residuals.
  bool from_product = false;
  double least_mse = 0;  // No z has a lower training MSE.

  Index outputs() const { return rotated.cols(); }
  double variance() const { return variances.sum(); }
};

// B, in the place of `rotated`.
RightHandSide centred_targets(const TrainingSet& set);

// Column j of a solution belongs to z[j/span] and to output j mod d. So a span of d is every output
// at every z, and a span of 1 is each output at its own.
struct Shifts {
  Vector z;
  Index span;
  bool refined = false;  // Whether a solution in floats takes a step of refinement, by the rows.
};
struct Solved {
  Matrix values;
  Vector rounding;  // For each z, an estimate of the relative error.
};

// The equations (T + zI)x = right-hand side.
struct RidgeSystem {
  std::shared_ptr<const Reduction> reduction;
  RightHandSide rhs;
  std::vector<Warning> doubts = {};  // Warnings that go with every curve.
};
using SharedSystem = std::shared_ptr<const RidgeSystem>;

// How a side writes I − H and the residuals, equation (5). With u_i the coordinates of row i,
// R = (T + zI)⁻¹ and f = factor(z):
//
//   (I − H)_ij = constant·(δ_ij − intercept·√(ω_i ω_j) − (QQᵀ)_ij) + f·√(a_i a_j) u_iᵀR u_j
//   r_i        = b_i (constant·(y_i − ȳ − (QQᵀB)_i/√ω_i) + f·u_iᵀR·rhs)
struct HatForm {
  double constant, factor_at_zero, factor_per_z;
  double least_slack;  // 1 − h means nothing below this.

  double factor(double z) const { return factor_at_zero + factor_per_z * z; }
};
struct RowScales {
  Vector a, b;  // Empty for ones.
};

// All that depends on X alone. The two sides derive from it.
struct Reduction : RoundingModel {
  bool intercept = false;
  Index count = 0;    // Rows of positive weight.
  double weight = 0;  // Σw
  Mean x_mean;
  Matrix unpenalised;  // Q: an orthonormal basis of A's columns that carry no penalty.
  linalg::Tridiagonal T;
  Matrix basis;                  // W, unless the method is single_gram.
  MatrixOf<float> single_basis;  // W, if it is.

  Index order() const { return T.order(); }
  template <class Real>
  View<const Real> basis_in() const {
    if constexpr (std::is_same_v<Real, float>) {
      return single_basis;
    } else {
      return basis;
    }
  }
  // (QQᵀ)_ij
  double unpenalised_hat(Index i, Index j) const {
    return unpenalised.cols() ? unpenalised.row(i).dot(unpenalised.row(j)) : 0;
  }
  // WB and WᵀB.
  Matrix from_basis(MatrixRef B) const;
  Matrix to_basis(MatrixRef B) const;
  // W(T + zI)⁻¹WᵀB
  Matrix resolve(double z, MatrixRef B) const;

  // out = X(rows, col…) − x̄
  template <class Real>
  void read_centred(const Data& X, Rows rows, Index col, View<Real> out) const;
  // (X − x̄)B
  Matrix centred_product(const Data& X, MatrixRef B) const;

  // For any targets on the same rows.
  virtual RightHandSide right_hand_side(const TrainingSet& set) const = 0;
  virtual HatForm hat_form() const = 0;
  virtual RowScales row_scales(const Vector& shares) const = 0;
  // Whether u_i = Wᵀ(x_i − x̄), for X's own columns.
  virtual bool rotates_rows() const { return false; }
  // The u_i of `count` rows of X, in one of the two buffers or in the basis itself.
  virtual View<const float> coordinates(const Data& X, Rows rows, Index count, Panel<float>& read,
                                        Panel<float>& rotated) const = 0;
  virtual View<const double> coordinates(const Data& X, Rows rows, Index count, Panel<double>& read,
                                         Panel<double>& rotated) const = 0;

  // Columns u such that centred `points`, also columns, have the predictions ȳ + uᵀx; if any do.
  virtual std::optional<Matrix> embed(const TrainingSet& set, MatrixRef points) const = 0;

  // β. The primal side needs no `set`.
  virtual Solved solve(const TrainingSet* set, const RightHandSide& rhs,
                       const Shifts& shifts) const;
  // β and the training MSE from solutions x. The primal side needs no `set`.
  virtual Matrix coefficients(const TrainingSet* set, MatrixRef x) const = 0;
  virtual double training_mse(const RightHandSide& rhs, double z,
                              const Eigen::Ref<const Matrix>& x) const = 0;
  // The smoother matrix, less the intercept's part, for centred `points` as columns.
  virtual Solved smoother(const TrainingSet& set, MatrixRef points, double z) const = 0;

  // Below this, z changes nothing or is lost in rounding.
  virtual double least_useful_z() const = 0;
  // The variance of the smallest column that can matter.
  virtual double least_scale() const = 0;
  // Whether X has scales that this Gram matrix cannot show.
  virtual bool hides_scales() const = 0;
  // The same problem by QR and SVD of A itself, which halves the digits lost.
  virtual RidgeSystem by_svd(const TrainingSet& set, const RightHandSide& rhs) const = 0;

  // The system of `rest`, which is `set` less the rows `gone`, from this Gram matrix. Nothing where
  // a new one is cheaper or more accurate.
  virtual std::optional<RidgeSystem> without(const TrainingSet& set, const IndexVector& gone,
                                             const TrainingSet& rest) const = 0;
  // About how many operations that takes, with the new fit's predictions.
  virtual double downdate_cost() const = 0;

 protected:
  // β from solutions x, a column for each output, after one step whose residual is in doubles.
  Matrix refined_coefficients(const TrainingSet& set, const Shifts& shifts, MatrixRef x) const;
  // Sets T, the basis and the spectrum from lower(Σw·Gram). Each column v of `reflectors` first
  // reflects it by I − vvᵀ, and drops a leading row and column.
  void tridiagonalise(const Matrix& gram, const Matrix& reflectors = {});
  // The same from singular values and right singular vectors, as rows.
  void adopt_svd(const Vector& values, MatrixRef Vt);
};

// The rows of X_new − x̄, as columns.
Matrix centred_points(const Reduction& reduction, const Data& X_new);

// The triangular factor of a matrix with `extent` rows of `width`, which `fill` writes by panels.
Matrix qr_by_panels(Index extent, Index width,
                    const std::function<void(Index first, View<double> block)>& fill);

// Refuses a problem whose reduction, in floats if `single`, cannot fit in memory.
void require_workspace(const TrainingSet& set, bool single);

// Whether X gains from floats, and Y and the weights allow them.
bool may_use_floats(const TrainingSet& set);

// On the smaller side. Floats are used where the data are floats, their scale allows it, and
// nothing shows early that they are too coarse for `least_z`, which for a tall X may be kBestZ.
RidgeSystem reduce(const TrainingSet& set, Method method, double least_z = HUGE_VAL);

// Whether a Gram matrix that was summed by this method kept its digits. Refuses an X that vanishes.
bool gram_is_usable(const TrainingSet& set, const Matrix& gram, Method method,
                    double least_z = HUGE_VAL);

}  // namespace rmtfast::sample
