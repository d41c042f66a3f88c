// The deterministic law of the eigenvalues of XᵀX/n, for samples X from a mixture.
#pragma once

#include <memory>
#include <vector>

#include "rmtfast/mixture.hpp"

namespace rmtfast {

// An eigenvalue that the class means place outside the bulk.
struct Spike {
  double location;
  // The part of the unit eigenvector u that is not noise: (aᵀu)² ≈ (aᵀvector)² for any fixed a.
  Vector vector;
};

// Immutable, cheap to copy, and safe to share between threads.
class RMTFAST_API Spectrum {
 public:
  struct Values {
    Vector values;  // In the order of the arguments; NaN where the report says that δ failed.
    Report report;
  };

  // Finds the support and the spikes. Check report() before using them.
  explicit Spectrum(const Mixture& mixture);

  // The ends of the bulk's intervals, one row for each, ascending.
  Matrix support() const;
  // The share of eigenvalues that are zero.
  double atom() const;
  // Ascending, and repeated by multiplicity.
  const std::vector<Spike>& spikes() const;
  const Report& report() const;

  // The density of the bulk, whose mass is 1 − atom.
  Values density(VectorRef x) const;
  // The share of eigenvalues at or below x, the atom included.
  Values cdf(VectorRef x) const;
  // The least x with cdf(x) ≥ level. Level 0 gives the start of the law.
  Values quantile(VectorRef levels) const;

 private:
  struct RMTFAST_INTERNAL State;
  std::shared_ptr<const State> state_;
};

}  // namespace rmtfast
