// Newton's method with continuation, for the equations of a RobustSystem.
#pragma once

#include <functional>
#include <map>

#include "theory/robust/system.hpp"

namespace rmtfast::theory {

struct RobustSolution {
  Evaluation at;  // The system's last evaluation.
  Unknowns x;     // That point with the last correction added.
  double error = 0;
  bool converged = false;

  // κ and σ², without the floors that the equations put under them.
  Vector kappa() const;
  Vector variance() const;
};

class RobustSolver {
 public:
  RobustSolver(RobustSystem& system, double tolerance, Index most_iterations)
      : system_(system), tolerance_(tolerance), most_iterations_(most_iterations) {}

  // Starts from the nearest z already solved, so a descending grid is quickest. On failure the
  // solution holds the last iterate, or an empty x if the equations are not finite there.
  const RobustSolution& solve(double z);
  Index iterations() const { return iterations_; }

 private:
  // Solutions along a line of settings, by the logarithm t of z or of the smoothing.
  struct Line {
    std::function<Setting(double t)> setting;
    // Whether μ and b are better predicted as polynomials in eᵗ than in t.
    bool linear_means = false;
    std::map<double, Vector> solved = {};
  };

  bool newton(Setting setting, const Unknowns& start, double tolerance, int most_halvings);
  bool start(Line& line, double t, double tolerance);
  bool follow(Line& line, double t, double tolerance);
  bool sharpen(double z);
  void record(Line& line, double t) const;

  RobustSystem& system_;
  double tolerance_;
  Index most_iterations_, iterations_ = 0, budget_ = 0;
  Line path_{[](double t) { return Setting{std::exp(t)}; }};
  RobustSolution solution_;
  Evaluation trial_;
};

}  // namespace rmtfast::theory
