// δ at many z > 0, where each solution helps to find the next.
#pragma once

#include <functional>
#include <map>

#include "theory/delta/solver.hpp"

namespace rmtfast::theory {

// The density of the default grid.
constexpr Index kPointsPerDecade = 6;

// A workspace for one caller.
class DeltaPath {
 public:
  // What a caller keeps of a solution: matrices whose shapes do not depend on z. An error in an
  // entry is measured against the largest entry of its column.
  using Record = std::function<std::vector<Matrix>(const DeltaSolution<double>&)>;

  // The relative error that round-off may cause in what a caller derives from a solution.
  using RoundOff = std::function<double(const DeltaSolution<double>&)>;

  DeltaPath(const Mixture& mixture, Means means, bool exact_psi, RoundOff round_off = {});

  // Starts from an interpolation of the solutions so far.
  DeltaSolution<double> solve(double z);

  // Column i holds the record at z[i], its matrices flattened one after the other. With
  // `interpolate`, where it saves time, some z are solved and the rest interpolated, once further
  // solutions have confirmed the interpolant to 1e-9.
  Matrix tabulate(const Vector& z, const Record& record, bool interpolate);

  // Covers all the solutions so far. Its iterations are factorisations.
  const Report& report() const { return report_; }

 private:
  struct Node {
    Vector log_delta, log_slope;  // ln δ and its derivative in ln z.
    Matrix log_psi;
  };

  DeltaGuess<double> guess(double log_z) const;

  // Each z is a task, and starts from the solutions before this call.
  std::vector<DeltaSolution<double>> solve_together(const std::vector<double>& z);

  Mixture mixture_;
  Means means_;
  bool exact_psi_;
  std::vector<std::unique_ptr<DeltaSolver<double>>> idle_solvers_;  // One for each thread so far.
  double flops_;
  RoundOff round_off_;
  std::map<double, Node> nodes_;  // By ln z.
  Report report_;
};

}  // namespace rmtfast::theory
