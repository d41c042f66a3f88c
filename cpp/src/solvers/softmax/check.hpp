// A few real refits check the one-step scores, and measure the factor c that the blocks need.
#pragma once

#include "solvers/softmax/newton.hpp"

namespace rmtfast::softmax {

struct Check {
  double factor = 1;
  bool disagrees = false;
};

// B is the fit to all rows, and Newton holds the factors that gave its `loo_scores`, with c = 1.
Check check_by_refits(const Problem& problem, Newton& newton, const Matrix& B, double z,
                      const Matrix& loo_scores);

}  // namespace rmtfast::softmax
