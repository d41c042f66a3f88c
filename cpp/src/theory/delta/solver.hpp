// The fixed point behind every deterministic equivalent, for real or complex z:
//
//   Q̄ = (Σ_a w_a C_a + zI)⁻¹      w_a = c_a/(1 + δ_a)      δ_a = tr(C_a Q̄)/n
//
// It is solved by Newton's method, whose Jacobian is Ψ_la = w_a tr(C_l Q̄ C_a Q̄)/(n(1 + δ_a)).
// The means enter by Woodbury's identity, so the structure of the covariances is kept.
#pragma once

#include <optional>

#include "rmtfast/mixture.hpp"
#include "theory/mixture/structure.hpp"

namespace rmtfast::theory {

enum class Means {
  ignored,   // C_a = Σ_a
  included,  // C_a = Σ_a + m_a m_aᵀ
  centred,   // The same, with an unpenalised constant feature: m_a less its mean under w.
};

template <class T>
struct DeltaSolution {
  T z{};
  VectorOf<T> delta;
  VectorOf<T> weights;  // w
  VectorOf<T> slope;    // z·dδ/dz
  MatrixOf<T> psi;
  MatrixOf<T> psi_within;     // Ψ with Σ_a in place of C_a, and C_l as it is.
  T trace{};                  // tr Q̄
  MatrixOf<T> mean_forms;     // m_aᵀQ̄m_b
  MatrixOf<T> squared_forms;  // m_aᵀQ̄²m_b, or zero where the covariances are exact.
  // m_aᵀQ̄ Σ_l Q̄m_b is entry (a, b) of SᵀH_l S, where S has as many rows as the means have rank.
  MatrixOf<T> loadings;      // S
  Sandwiches<T> sandwiches;  // H_l, for each l; none where all the means are zero.

  bool converged = false;
  double residual = 0;   // The last step, as a share of 1 + δ.
  double round_off = 0;  // An estimate of the relative error that double precision causes.

  // δ at another z, from its value and slope here.
  VectorOf<T> predict(T other) const;
};

// A start for Newton's method. With Ψ, the first steps are cheaper.
template <class T>
struct DeltaGuess {
  VectorOf<T> delta = {};
  MatrixOf<T> psi = {};
  double error = 1;  // How far off `delta` may be, as a share of 1 + δ.
};

// A workspace for one thread.
template <class T>
class DeltaSolver {
 public:
  // Without `exact_psi` the goal is δ and tr Q̄, whose round-off is then counted too, and a
  // solution's Ψ and slope are only good enough to guess from.
  DeltaSolver(const Mixture& mixture, Means means, bool exact_psi = true);

  // The solution on the right branch: δ ≥ 0 for z > 0, and otherwise Im δ·Im z ≤ 0, where Im z must
  // not be zero. A guess that leads elsewhere is dropped for a start that is safe.
  DeltaSolution<T> solve(T z, const DeltaGuess<T>& guess = {});

  // At most `steps` evaluations from the guess, with no other start. For Complex with Im z = 0 no
  // branch is enforced, which serves the gaps of a spectrum.
  DeltaSolution<T> newton(T z, const DeltaGuess<T>& guess, int steps);

  // The map's value at `state.delta`, or nothing if Q̄ does not exist. Fills in the state's
  // weights, trace, forms and round-off, and its Ψ on request.
  std::optional<VectorOf<T>> evaluate(DeltaSolution<T>& state, bool with_psi);

  // Q̄ for a given δ, in the structure's basis.
  MatrixOf<T> matrix(T z, const VectorOf<T>& delta);

  // P = (Σ_a w_a Σ_a + zI)⁻¹ at the last solution.
  Inverse<T>& inverse() { return *inverse_; }
  // Factorisations so far.
  Index evaluations() const { return evaluations_; }

 private:
  // The columns of V span the means M.
  struct Woodbury {
    MatrixOf<T> K;            // Q̄ = P − PV·K·VᵀP
    MatrixOf<T> S;            // Q̄M = PV·S
    MatrixOf<T> forms;        // MᵀQ̄M
    double cancellation = 0;  // By how much these magnify round-off.
  };

  std::optional<Woodbury> factor(T z, const VectorOf<T>& weights);
  VectorOf<T> weights(const VectorOf<T>& delta) const;
  Vector isotropic_start(double z) const;
  DeltaSolution<T> solve_safely(T z);

  Mixture mixture_;
  Means means_;
  bool exact_psi_;
  double n_;
  Vector shares_;
  Vector sizes_;        // tr C_a
  Matrix span_;         // V, p×r
  Matrix coordinates_;  // r×k
  std::unique_ptr<Inverse<T>> inverse_;
  Index evaluations_ = 0;
};

// Adds the solution's residual to the report, with its failure or its doubts, if they are the
// first.
template <class T>
void add_to_report(const DeltaSolution<T>& solution, Report& report);

// Refuses if the mixture's moments come from too few samples for so many degrees of freedom.
void require_enough_samples(const Mixture& mixture, double degrees_of_freedom);

}  // namespace rmtfast::theory
