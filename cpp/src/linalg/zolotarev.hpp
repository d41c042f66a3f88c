// The resolvents at a few z span those at all the others.
#pragma once

#include "linalg/tridiagonal.hpp"

namespace rmtfast::linalg {

// 1/(λ + z_k) = (1 + e) Σ_j weights(j, k)/(λ + nodes[j]), with |e| ≤ tolerance for every λ in an
// interval. So whatever is linear in (T + zI)⁻¹ need be computed at the nodes alone.
struct Skeleton {
  Vector nodes;    // About log(4/tolerance)·log(16κ)/π² of them, or the z if those are fewer.
  Matrix weights;  // nodes × z
};

// The z may span at most this ratio.
constexpr double kWidestSkeleton = 1e40;

Skeleton skeleton(const Vector& z, Interval spectrum, double tolerance);

}  // namespace rmtfast::linalg
