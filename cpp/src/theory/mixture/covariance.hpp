// Checks and factorisations of one covariance matrix, which may be singular.
#pragma once

#include <string>

#include "rmtfast/types.hpp"

namespace rmtfast::theory {

// Refuses an S that is not finite, or not symmetric up to `round_off`, and averages it with Sᵀ.
void symmetrise(const std::string& name, View<double> S, double round_off);

struct Eigenbasis {
  Vector values;
  Matrix vectors;
  // How far the factorisation may have moved an eigenvalue, as a share of the trace.
  double round_off = 0;
};

// Both refuse a symmetric S with an eigenvalue below −round_off times the largest, and remove from
// S any smaller negative part that is beyond double precision.
Eigenbasis semidefinite_eigenbasis(const std::string& name, View<double> S, double round_off);
// A lower triangular F with FFᵀ = S.
Matrix triangular_root(const std::string& name, View<double> S, double round_off);

// As linalg::semidefinite_factor, but the rank does not depend on the units of each coordinate.
Matrix equilibrated_factor(MatrixRef S);

}  // namespace rmtfast::theory
