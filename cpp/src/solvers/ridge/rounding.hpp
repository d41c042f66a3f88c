// What rounding leaves in results from a reduction. The estimates are first-order bounds under a
// backward error of ε·noise() in T, or after an SVD of ε‖A‖ in A.
#pragma once

#include <cmath>

#include "data/accuracy.hpp"
#include "linalg/tridiagonal.hpp"

namespace rmtfast::sample {

// Eigenvalues below this share of the largest are rounding, in a Gram matrix.
constexpr double kGramResolution = 1e-13;
// Results need z to be this many times a kernel's most negative eigenvalue.
constexpr double kDeficitMargin = 30;

struct RoundingModel {
  virtual ~RoundingModel() = default;

  Method method = Method::double_gram;
  bool from_svd = false;  // A kernel has none, even by the last method.
  bool dual_side = false;
  linalg::Interval spectrum;
  double float_noise = HUGE_VAL;  // The scale of what was rounded in floats, equation (R7).
  double cancelled = 0;     // What removing rows has taken from T: its rounding errors stay behind.
  double deficit = 0;       // How far below 0 rounding has left a given kernel's least eigenvalue.
  double weight_ratio = 1;  // In the dual, the largest weight over the least.

  double epsilon() const { return epsilon_of(method); }
  // How much error the method may leave.
  double tolerance() const { return tolerance_of(method); }
  double skeleton_tolerance() const { return epsilon() * (method == Method::single_gram ? 1 : 8); }

  // The scale on which T was rounded.
  double noise() const { return std::min(spectrum.upper, float_noise) + cancelled; }
  // The largest eigenvalue, or 1 if X is constant; and the least that doubles tell from 0.
  double top() const;
  virtual double resolution() const { return top() * (from_svd ? 1e-26 : kGramResolution); }

  // The factors by which rounding is magnified: in a product with the basis, in the coefficients,
  // and in the fitted values.
  double root_condition(double z) const;
  double condition(double z) const;
  virtual double loss(double z) const { return from_svd ? root_condition(z) : condition(z); }

  // The error in leave-one-out residuals, relative to the spread of Y, where no row has 1 − h below
  // `slack`.
  double rounding(double z, double slack = 1) const;
  Vector rounding(const Vector& z, const Vector& slack) const;
};

}  // namespace rmtfast::sample
