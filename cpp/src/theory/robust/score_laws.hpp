// What a loss makes of a normal score: the scalar half of the theory for a convex loss.
//
// u ~ N(mean, std²) is the held-out score of a sample of class a, or for linear targets its error.
// The sample's training score is ξ(u), and g = (ξ − u)/κ = −ℓ′(ξ) is minus its slope.
#pragma once

#include <vector>

#include "rmtfast/loss.hpp"
#include "rmtfast/targets.hpp"
#include "theory/robust/normal_quadrature.hpp"

namespace rmtfast::theory {

// An expectation, and its derivatives in the mean and the variance of u and in κ.
struct Sensitive {
  double value = 0, by_mean = 0, by_variance = 0, by_kappa = 0;
};

struct SlopeMoments {
  Sensitive eta, theta, rho;  // E g, −E ∂g/∂u, E g²
  bool resolved = true;
};

class ScoreLaws {
 public:
  // Refuses targets that do not suit the loss or the sizes. `loss` must outlive the object.
  ScoreLaws(const Loss& loss, const Targets& targets, Index classes, Index dimension);

  // The target of each class; zero for linear targets.
  const Vector& targets() const { return y_; }
  // True where the noise's tail makes the mean loss infinite.
  bool infinite_loss() const { return infinite_loss_; }
  const std::vector<Warning>& warnings() const { return warnings_; }

  SlopeMoments slope_moments(Index a, double mean, double std, double kappa) const;

  // E ℓ(u), or infinity.
  double test_loss(Index a, double mean, double std) const;

  struct Training {
    double loss, std;  // E ℓ(ξ), and the spread of ξ.
  };
  Training training(Index a, double mean, double std, double kappa) const;

  // The chance that ξ is nearer to another class's target; κ = 0 gives the test error.
  double error_rate(Index a, double mean, double std, double kappa) const;

 private:
  void adopt_noise(const Noise& noise);
  std::vector<WeightedNormal> laws(double mean, double std) const;
  std::vector<Breakpoint> breakpoints(double y, double kappa) const;
  QuadratureRule slope_rule(double y, double mean, double std, double kappa) const;

  const Loss& loss_;
  Vector y_;
  std::vector<WeightedNormal> noise_{{1, 0, 0}};
  bool infinite_loss_ = false;
  std::vector<Warning> warnings_;
};

}  // namespace rmtfast::theory
