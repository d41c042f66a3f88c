// What reports say in more than one place.
#pragma once

#include <cmath>

#include "base/checks.hpp"
#include "rmtfast/grid_edge.hpp"

namespace rmtfast {

// Adds one solver's report to that of a whole path.
inline void merge(Report& whole, const Report& part) {
  if (whole.converged) whole.message = part.message;
  whole.converged = whole.converged && part.converged;
  whole.iterations += part.iterations;
  whole.residual = std::max(whole.residual, part.residual);
}

// A result whose relative error may be above this comes with a warning.
constexpr double kTolerableRounding = 1e-6;

constexpr const char* kDependentData =
    "X has nearly dependent columns or rows, or a row has leverage near 1. Raise z, put the "
    "columns on one scale, or drop duplicates";
constexpr const char* kSingularMixture =
    "round-off tells, as the problem is nearly singular there. Raise z";

// `z` is the largest at which the estimate `error`, which is rounded up, exceeds the tolerance.
template <class Z>
Warning rounding_warning(Z z, double error, const char* what, const char* cause) {
  return {Warning::Code::rounding, std::real(z),
          join("up to z = ", z, ", rounding may leave a relative error of up to 1e",
               error < 1 ? static_cast<int>(std::ceil(std::log10(error))) : 0, " in ", what, ": ",
               cause)};
}

inline Warning edge_warning(double best_z, GridEdge edge, bool grid_was_given) {
  return {
      Warning::Code::grid_edge, best_z,
      join("the best z, ", best_z, ", is the ", edge == GridEdge::upper ? "largest" : "smallest",
           " of the grid, and the loss still falls there",
           grid_was_given ? ": widen the grid" : "")};
}

inline void append(Report& report, const std::vector<Warning>& warnings) {
  report.warnings.insert(report.warnings.end(), warnings.begin(), warnings.end());
}

}  // namespace rmtfast
