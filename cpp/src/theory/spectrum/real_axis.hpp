// The bulk's δ on the real axis itself: the limit of δ(−x − iη) as η ↓ 0, for x > 0.
#pragma once

#include <optional>

#include "base/constants.hpp"
#include "theory/delta/solver.hpp"

namespace rmtfast::theory {

struct AxisPoint {
  double x = 0;
  VectorOf<Complex> delta;
  VectorOf<Complex> slope;  // x·dδ/dx
  bool inside = false;      // Of the support. Outside it, δ is real.

  // δ at a nearby point. Of x(1 + δ), the real part and the square of the imaginary part are smooth
  // up to an edge, so those are extrapolated; past the edge the square root turns real.
  VectorOf<Complex> predict(double other) const;
};

// A workspace for one thread.
class AxisSolver {
 public:
  explicit AxisSolver(const Mixture& mixture);

  // Newton's method from the guess; nothing unless it reaches the right branch.
  std::optional<AxisPoint> refine(double x, const VectorOf<Complex>& guess);
  // Comes down from the complex plane, which needs no guess but costs several times more.
  std::optional<AxisPoint> descend(double x);
  // The first of the two that succeeds. At an edge, where the root is double, the point may move
  // by round-off. A failure goes in the report.
  std::optional<AxisPoint> find(double x, const VectorOf<Complex>& guess = {});

  // Eigenvalues in each unit of ln x.
  double log_density(const AxisPoint& point) const;
  // Eigenvalues at or below x.
  double count(const AxisPoint& point) const;
  // w
  VectorOf<Complex> weights(const AxisPoint& point) const;

  const Mixture& mixture() const { return mixture_; }
  // Records that δ could not be followed at x.
  void fail(double x);
  Report report() const;

 private:
  bool stable(const DeltaSolution<Complex>& solution, const std::vector<Index>& classes) const;

  Mixture mixture_;
  DeltaSolver<Complex> solver_;
  Report report_;
};

}  // namespace rmtfast::theory
