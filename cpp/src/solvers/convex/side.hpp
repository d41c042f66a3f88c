// The linear algebra of a Newton step, on the p×p side or on the n×n side of the problem.
// With D = diag(wℓ″) and x̃ = (x, 1), the Hessian is H = Σ Dᵢ x̃ᵢx̃ᵢᵀ + 2z·diag(1, …, 1, 0),
// and a 0 too for each free column.
#pragma once

#include <memory>

#include "data/design.hpp"
#include "fit/penalty.hpp"
#include "linalg/inverse_factor.hpp"

namespace rmtfast::convex {

// A point or a direction: coefficients in a side's own coordinates, with the intercept last (zero
// if there is none), and the scores that they give.
struct Move {
  Vector coef, scores = {};

  void add(double length, const Move& other) {
    coef += length * other.coef;
    scores += length * other.scores;
  }
};

struct Leverage {
  Vector form;         // x̃ᵢᵀH⁻¹x̃ᵢ
  Vector slack;        // 1 − Dᵢ·form
  Vector slack_error;  // Its absolute rounding error, roughly.
};

class Side {
 public:
  virtual ~Side() = default;

  // The length of Move::coef.
  Index size() const { return penalty_.size(); }
  // The gradient of ‖β‖²/2, over the penalised columns.
  Vector penalised(const Vector& coef) const { return penalty_.cwiseProduct(coef); }
  // Sets move.scores from move.coef.
  virtual void score(Move& move) = 0;
  // The gradient of Σ slopeᵢ·scoreᵢ.
  virtual Vector gradient(const Vector& slope) = 0;
  // score(move), then gradient(curvature ∘ move.scores).
  virtual Vector curve(Move& move, const Vector& curvature) = 0;
  // The gradient of each listed sample's score, as columns.
  virtual Matrix score_gradients(const IndexVector& rows) = 0;
  // The derivative along a scored direction.
  virtual double pair(const Vector& gradient, const Move& direction) const = 0;

  // A `rough` factor may be one of float precision.
  virtual void factorise(const Vector& curvature, double z, bool rough) = 0;
  // Turns gradients into directions, by the last Hessian factorised.
  virtual void solve(View<double> gradients) const = 0;
  // About how many conjugate-gradient steps cost as much as a factorisation.
  virtual Index steps_per_factorisation() const = 0;
  // These two describe the last Hessian factorised.
  virtual double condition() = 0;
  virtual Leverage leverage() = 0;
  // After leverage(): x̃ᵢᵀH⁻¹x̃ⱼ for the listed rows, where i ≠ j. The diagonal is unspecified.
  virtual Matrix cross_forms(const IndexVector& rows) = 0;
  // Likewise, on the p×p side only: columns fᵢ with fᵢᵀfⱼ = x̃ᵢᵀH⁻¹x̃ⱼ.
  virtual Matrix whitened_rows(const IndexVector& /*rows*/) { return {}; }

  // At a solution: improves wℓ′ where the coefficients determine it better than the scores do.
  virtual void sharpen(Vector& /*slope*/, const Move&, const Leverage&) const {}
  // Columns of Move::coef as columns (β, b) for the centred X.
  virtual Matrix coefficients(Matrix coefs) const { return coefs; }

  // Whoever factorised last. Several problems take turns on one side.
  const void* user = nullptr;

 protected:
  Vector penalty_;  // 1 for each penalised entry of Move::coef, and otherwise 0.
};

// The `free` columns carry no penalty.
std::unique_ptr<Side> primal_side(Design X, bool intercept, const IndexVector& free);
// They and the `large` ones, which are others, keep coefficients of their own, and stay out of XXᵀ.
std::unique_ptr<Side> dual_side(Design X, bool intercept, const IndexVector& free,
                                const IndexVector& large);

}  // namespace rmtfast::convex
