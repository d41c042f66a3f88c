// Rational interpolation of a vector-valued function of z > 0.
#pragma once

#include "rmtfast/types.hpp"

namespace rmtfast::search {

// The barycentric form r(z) = Σ β_j f_j/(z − z_j) / Σ β_j/(z − z_j). It interpolates most of the
// samples, and β is fitted to the others by linearised least squares, as in the AAA algorithm of
// Nakatsukasa, Sète and Trefethen. All components share the denominator.
//
// Column j of `values` is the function at nodes[j], which ascend. Its components come in groups of
// the given lengths, and an error is measured against the largest entry of its group. Returns a
// column for each point, none of which is a node.
Matrix interpolate_rationally(const Vector& nodes, Matrix values, const std::vector<Index>& groups,
                              const Vector& points);

// The largest error of `estimate`, in that measure; infinite if it is not a number.
double grouped_error(VectorRef values, VectorRef estimate, const std::vector<Index>& groups);

}  // namespace rmtfast::search
