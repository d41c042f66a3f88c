// What an activation makes of Gaussian arguments.
#pragma once

#include <memory>

#include "rmtfast/layer.hpp"

namespace rmtfast {

// The law N(mean, spread²) of one unit's argument. The spread may be zero.
struct Unit {
  double mean, spread;
};

class GaussianResponse {
 public:
  virtual ~GaussianResponse() = default;

  // E σ(u)
  virtual double mean(Unit u) const = 0;
  // Cov(σ(u), σ(v)), where u and v have the correlation r in [−1, 1]: a closed form if there is
  // one, and otherwise a quadrature that is as accurate at |r| = 1 as elsewhere.
  virtual double covariance(Unit u, Unit v, double r) const = 0;

  // How many terms of the Hermite series cost less than `covariance`; none for a closed form.
  // `centred` says that every unit has mean zero.
  virtual Index cheap_terms(bool /*centred*/) const { return 0; }
  // out[m − 1] = E σ(mean + spread·g) He_m(g)/√m!, for m = 1, …, count ≤ cheap_terms.
  virtual void hermite(Unit, Index /*count*/, double* /*out*/) const {}
};

std::unique_ptr<GaussianResponse> gaussian_response(Activation activation);

}  // namespace rmtfast
