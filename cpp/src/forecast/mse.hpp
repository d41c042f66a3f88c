// The MSE at another size. Row j hands the share γ_ij = H_ij²/(1 − h_i)² of its squared error on
// to row i. With n′ samples, and s = 1 − n/n′, the squared errors r′ solve (I + sγ)r′ = e².
// Taking γ_ij as γ_i times row j's influence, their mean is
//
//   R − sΓ·R̃/(1 + sΓ̃)
//
// where R and Γ are the means of e_i² and γ_i, and R̃ and Γ̃ the same weighted by influence.
// Where all rows are alike this is R/(1 + sΓ).
#pragma once

#include "forecast/pilot.hpp"

namespace rmtfast::sample {

// Beyond this `unevenness`, the rows no longer share one δ, as the matching of z assumes.
constexpr double kMostUnevenness = 0.35;

struct LossMeans {
  double loss, gamma, weighted_loss, weighted_gamma;

  double divisor(double s) const { return 1 + s * weighted_gamma; }
  // Infinite where the formula breaks down.
  double mse(double s) const;
};

// Sums over the rows at one z.
class LossSums {
 public:
  // At the other size, each row's h/(1 − h) is `shrinkage` times the pilot's.
  explicit LossSums(double shrinkage = 0) : shrinkage_(shrinkage) {}
  // `baseline` is empty, or each row's squared error at the pilot's own size.
  void add(const PilotPanel& panel, const Vector& baseline = {});
  // Takes in other rows.
  void merge(const LossSums& other);

  LossMeans means() const;
  // The relative variance of the MSE, were the rows independent.
  double relative_variance(double s) const;
  // The variance of its difference from the baseline's MSE, likewise.
  double gain_variance(double s) const;
  double tail_allowance() const;
  // A row counts in a fit with the weight 1 − h. This is the standard deviation, over the rows, of
  // the logarithm of the factor by which the change of size moves it.
  double unevenness() const;
  // The least 1 − h that came from a subtraction.
  double least_slack() const { return least_slack_; }

 private:
  struct Sum {
    double values = 0, squares = 0;
    void add(const Vector& terms);
    void merge(const Sum& other) { values += other.values, squares += other.squares; }
  };
  double variance(const Sum& sum) const;
  double variation(const Sum& sum) const;  // The variance over the squared mean.

  double shrinkage_, count_ = 0, least_slack_ = 1;
  Sum loss_, gamma_, log_factor_, leverage_;
  double influence_ = 0, weighted_loss_ = 0, weighted_gamma_ = 0;
  // Sums of t_i and t_i t_iᵀ, for t_i = (baseline_i − e_i², influence_i·e_i², influence_i).
  Vector paired_ = Vector::Zero(3);
  Matrix paired_products_ = Matrix::Zero(3, 3);
};

}  // namespace rmtfast::sample
