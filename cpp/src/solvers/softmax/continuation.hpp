// Fits at any z, each started from those already known.
#pragma once

#include <map>

#include "solvers/softmax/newton.hpp"

namespace rmtfast::softmax {

class Continuation {
 public:
  Continuation(const Problem& problem, Newton& newton) : problem_(problem), newton_(newton) {}

  // Offers B above b as the start for this z.
  void suggest(double z, MatrixRef coefficients);
  // Newton's last solution is then this one.
  Report solve(double z, Tolerance tolerance);
  const Matrix& at(double z) const { return known_.at(z); }

 private:
  Matrix start_for(double z) const;

  const Problem& problem_;
  Newton& newton_;
  std::map<double, Matrix> known_;
};

}  // namespace rmtfast::softmax
