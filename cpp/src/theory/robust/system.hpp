// The equations of the theory for a convex loss, and their Jacobian.
//
//   P = (2zI + Σ c_a θ_a Σ_a)⁻¹        w = P (Σ c_a η_a m_a − 2zβ*)        κ_a = tr(Σ_a P)/n
//   μ_a = m_aᵀw + b        σ_a² = wᵀΣ_a w + Σ_l c_l ρ_l tr(Σ_a P Σ_l P)/n        Σ c_a η_a = 0
//
// w is Eβ − β*, with β* = 0 for class targets. η is an unknown of its own beside μ, σ and κ: where
// the means are long, a small error in μ would make η(μ), and through it σ, wildly wrong.
#pragma once

#include <memory>
#include <vector>

#include "rmtfast/mixture.hpp"
#include "theory/mixture/structure.hpp"
#include "theory/robust/score_laws.hpp"

namespace rmtfast::theory {

// (μ, ln σ, ln κ, η, b), of length 4k + 1. Residuals and steps have the same layout.
struct Unknowns {
  Vector all;

  Index classes() const { return all.size() / 4; }
  auto part(Index i) { return all.segment(i * classes(), classes()); }
  auto part(Index i) const { return all.segment(i * classes(), classes()); }
  auto mean() { return part(0); }
  auto mean() const { return part(0); }
  auto log_std() { return part(1); }
  auto log_std() const { return part(1); }
  auto log_kappa() { return part(2); }
  auto log_kappa() const { return part(2); }
  auto eta() { return part(3); }
  auto eta() const { return part(3); }
  double& intercept() { return all[all.size() - 1]; }
  double intercept() const { return all[all.size() - 1]; }
};

// `smoothing` is the spread of a noise added to every score. It smooths any loss, which gives
// continuation a way round a hard stretch of the path. The theory itself has none.
struct Setting {
  double z = 0, smoothing = 0;
};

// Both halves of the equations at one point.
struct Evaluation {
  Setting setting;
  Unknowns x, residual;
  std::vector<SlopeMoments> slopes;
  Vector theta, rho;
  Vector offset;  // w, in the structure's basis

  Matrix pairs;                           // tr Σ_a P Σ_l P
  Vector mean, variance, kappa;           // The right-hand sides, less b.
  double score_unit = 0, slope_unit = 0;  // The sizes against which steps in μ and η are measured.
  double round_off = 0;  // The relative error that round-off in the covariances may cause.
};

// The directions of the equations: class means, centred if there is an intercept, and β*.
struct Directions {
  Directions(const Mixture& mixture, const Targets& targets, bool fit_intercept);
  // Σ c_a η_a m_a − 2zβ*
  Vector load(const Vector& eta, double z) const;

  Vector shares, centre, truth;
  Matrix means;
};

// A workspace for one thread. Its arguments must outlive it.
class RobustSystem {
 public:
  RobustSystem(const Mixture& mixture, const Loss& loss, const Targets& targets,
               bool fit_intercept);

  const ScoreLaws& laws() const { return laws_; }
  const Directions& directions() const { return directions_; }
  // The spread of the targets.
  double target_scale() const { return target_scale_; }
  // The z at which the penalty is as stiff as the loss along an average direction, and a z so
  // large that the fit barely moves the scores.
  double typical_z() const { return typical_z_; }
  double easy_z() const { return easy_z_; }

  // A point near the solution, for a z no lower than `easy_z`.
  Unknowns guess(Setting setting);

  // False if the equations are not finite at x.
  [[nodiscard]] bool evaluate(Setting setting, const Unknowns& x, Evaluation& at);

  // These two follow the `evaluate` that filled `at`, whose factorisation they use.
  // The inverse Jacobian, or nothing if it is singular. `refresh` renews its one costly term.
  Matrix inverse_jacobian(const Evaluation& at, bool refresh);
  // tr C_β
  double coef_variance(const Evaluation& at);

  // False where the loss is so flat that round-off decides the intercept.
  bool intercept_is_determined(const Evaluation& at) const;

 private:
  void fill_slopes(Evaluation& at) const;
  bool fill_right_sides(Evaluation& at);
  double balance(const Evaluation& at) const;
  void balance_intercept(Evaluation& at) const;
  bool refresh_trace_derivative(const Evaluation& at);

  const Structure& structure_;
  const ScoreLaws laws_;
  const Directions directions_;
  const std::unique_ptr<Inverse<double>> inverse_;
  const bool fit_intercept_;
  const Index k_;
  const double n_;
  double first_intercept_ = 0, least_smoothing_ = 0, target_scale_ = 1, typical_z_ = 0, easy_z_ = 0;
  Matrix trace_derivative_;  // ∂/∂(c_b θ_b) of Σ_l c_l ρ_l tr(Σ_a P Σ_l P)/n
};

}  // namespace rmtfast::theory
