// A resolvent's factor, and the low-rank changes made to it since.
#pragma once

#include <mutex>

#include "data/accuracy.hpp"
#include "rmtfast/resolvent.hpp"

namespace rmtfast::sample {

// S⁻¹ = MᵀM with M lower triangular, for S = XᵀX/n + zI, or XXᵀ/n + zI in the dual.
// M is the inverse of S's Cholesky factor L: products with it are faster than solves with L.
struct ResolventFactor {
  Matrix M;       // Zero above the diagonal.
  Vector excess;  // In the dual, 1 − z/L_ii², formed without that subtraction.
  double condition = 1;
  // The relative error that rounding may have left in S⁻¹.
  double rounding = 0;
};

// A more accurate state, once a query has needed one. A copy is about to change, so it is empty.
struct BetterState {
  BetterState() = default;
  BetterState(const BetterState&) {}
  std::mutex lock;
  std::shared_ptr<const Resolvent::State> state;
};

}  // namespace rmtfast::sample

namespace rmtfast {

// The inverse on the factor's side is Mᵀ(I − VCVᵀ)M, with C = (diag(signs) + VᵀV)⁻¹.
// Primal: V has a column Mx/√n for each row added (sign 1) or removed (sign −1).
// Dual: V has the column of M of each row removed (sign 0), and added rows extend M.
// Dual with large columns X_L: M leaves them out. With W = MX_L/√n and I + WᵀW = RᵀR, V is WR⁻¹ and
// C is I. Such a state is never updated.
struct Resolvent::State {
  Data X;
  double z, n;
  sample::Method method = sample::Method::double_gram;
  bool dual = false;
  std::shared_ptr<const sample::ResolventFactor> factor = {};
  Data factor_rows = X;        // In the dual, the rows that M has: those of X and the removed ones.
  IndexVector places = {};     // In the dual, where X's rows are among them.
  IndexVector large = {};      // In the dual, the columns that are zero in `factor_rows`.
  Matrix large_factor = {};    // R⁻ᵀ, lower triangular.
  double large_condition = 0;  // Of RᵀR, in its columns' own units.
  Matrix V = {}, C = {};
  Vector signs = {};
  double log_capacitance = 0;  // log |det C⁻¹|
  double rounding = 0;
  mutable sample::BetterState better = {};

  // By the first method, from `first` on, whose conditioning allows it.
  static State factorise(const Data& X, double z, double n, sample::Method first);
  // The same resolvent more accurately, unless that cannot be had. It lives as long as this one.
  bool can_improve() const { return method != sample::Method::orthogonal || updated(); }
  const State& improved() const;
  bool updated() const { return V.cols() > large.size(); }

  // `rows` ascend.
  State without(const IndexVector& rows) const;
  State with_rows(const Data& X_new) const;

  // B = (I − VCVᵀ)B, and B = Mᵀ(I − VCVᵀ)MB.
  void correct(View<double> B) const;
  void apply(View<double> B) const;
};

}  // namespace rmtfast
