// Adaptive quadrature of a continuous function against a mixture of normal laws.
#pragma once

#include <functional>
#include <vector>

#include "rmtfast/types.hpp"

namespace rmtfast::theory {

struct WeightedNormal {
  double weight, mean, std;
};

// A point position + offset at which the function's slope jumps. The two parts keep apart points
// that are far closer to each other than to zero.
struct Breakpoint {
  double position, offset;
};

// f and f′ at centre + deviation, for `count` points.
using Integrand = std::function<void(Index count, const double* centre, const double* deviation,
                                     double* value, double* slope)>;

struct QuadratureRule {
  struct Node {
    double weight;        // E F(u) = Σ weight·F(mean + std·t)
    double mean, std, t;  // The node's own normal law, and its place in it.
    double value, slope;
  };
  std::vector<Node> nodes;
  // False if f overflowed, or if f′ is not the derivative of f.
  bool resolved = true;
};

// Gauss–Legendre panels, cut at the breakpoints and halved until integration by parts,
//   ∫ (std·f′ − t·f) φ dt = [f φ],
// holds on each to 1e-13 of E|f|. That test sees a step between two nodes, which a comparison of
// two rules does not. Panels are added outwards for as long as the tails matter.
QuadratureRule adapt_rule(const std::vector<WeightedNormal>& laws,
                          const std::vector<Breakpoint>& breakpoints, const Integrand& f);

}  // namespace rmtfast::theory
