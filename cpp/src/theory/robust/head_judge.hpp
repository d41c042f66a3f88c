// From the law of a head to its quality on fresh samples.
#pragma once

#include "rmtfast/head_quality.hpp"
#include "theory/robust/score_laws.hpp"

namespace rmtfast::theory {

// Its arguments must outlive it.
class HeadJudge {
 public:
  HeadJudge(const Mixture& mixture, const ScoreLaws& laws, const Targets& targets);

  // The law of a score less the noiseless target xᵀβ* + b*, which is zero for class targets.
  struct Errors {
    Vector offset;          // Eβ − β*, in the structure's basis.
    Vector mean, variance;  // For each class.
    double coef_variance;   // tr Cov β
  };

  void resize(HeadQuality& quality, Index heads) const;
  void fill(HeadQuality& quality, Index row, const Errors& errors) const;
  // What best_z minimises.
  double objective(const Vector& mean, const Vector& variance) const;
  // The covariance of score and error in each class.
  Vector score_with_error(const Errors& errors) const;
  Errors errors_of(const Vector& coef, double intercept) const;

 private:
  double test_loss(const Vector& mean, const Vector& variance) const;

  const Structure& structure_;
  const ScoreLaws& laws_;
  const LinearTargets* linear_;
  Vector shares_, truth_;
  Vector true_mean_, true_variance_;  // Of xᵀβ* + b*.
  Matrix covariance_truth_;           // Σ_a β*, p×k
};

}  // namespace rmtfast::theory
