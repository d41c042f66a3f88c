// The support of the spectrum when the means are left out, and the spikes that they add.
#pragma once

#include "rmtfast/spectrum.hpp"
#include "theory/spectrum/real_axis.hpp"

namespace rmtfast::theory {

// One interval of the support.
struct Band {
  double lower, upper;
  double count_below, count_above;  // Eigenvalues under each end.
  // Points of the gaps, just outside. A band that runs down to zero has none below.
  std::optional<AxisPoint> below, above;
  // Ascending, and so close that each predicts δ up to the next. A band that is narrower than
  // round-off has none.
  std::vector<AxisPoint> anchors = {};
};

struct Bulk {
  std::vector<Band> bands;  // Ascending.
  double zeros = 0;         // Eigenvalues that are zero.
  double floor = 0;         // Under this, round-off cannot tell an eigenvalue from zero.
  double ceiling = 0;       // Above every eigenvalue.
  // If the first band starts at zero: between zero and x ≤ floor it has floor_count·(x/floor)^power
  // eigenvalues.
  double floor_count = 0, power = 1;
  std::vector<Warning> warnings;
};

// If δ fails, the solver's report says so and bands may be missing.
Bulk find_bulk(AxisSolver& axis);

// p − rank X, where the rank is the least over sets S of rank(Σ_{a∈S} C_a) + Σ_{a∉S} n_a.
double count_zeros(const Mixture& mixture, Means means, double floor);

// `zeros` is the number of zero eigenvalues once the means are included.
std::vector<Spike> find_spikes(AxisSolver& axis, const Bulk& bulk, double zeros);

}  // namespace rmtfast::theory
