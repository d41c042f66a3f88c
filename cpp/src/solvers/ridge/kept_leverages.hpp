// Rotating the rows is half of a path's work, and only the leverages need it. They are linear in
// (T + zI)⁻¹, so their values at a skeleton's nodes, kept from the path's own pass, give them at
// every other z. Held-out scores and forecasts then need only products of X with a few columns.
#pragma once

#include "solvers/ridge/solver.hpp"

namespace rmtfast::sample {

// On the primal side, h_i(z) = intercept·ω_i + Σ_j forms(i, j)·weights(z)(j).
struct KeptLeverages {
  SharedSystem system;
  linalg::Interval range;  // Of the z that they answer for.
  Vector nodes;
  Matrix forms;        // ω_i u_iᵀ(T + zI)⁻¹u_i, rows × nodes
  double least_slack;  // Of 1 − h, over the rows and the nodes.

  // nodes × z. They serve for whatever else is linear in the resolvent.
  bool interpolates() const { return range.upper > 0; }
  Matrix weights(const Vector& z) const;
};

// ridge_path, which leaves its leverages with `ridge` where that saves work and takes little room.
RidgeCurve path_keeping_leverages(const Ridge& ridge, VectorRef z, bool refine);

// Those that it left, or null.
std::shared_ptr<const KeptLeverages> kept_leverages(const Ridge& ridge);

// Ridge::leave_one_out from the kept leverages; or nothing, if there are none or they would move a
// score by more than `tolerance` times the spread of Y. 0 stands for the reduction's own tolerance.
std::optional<LeaveOneOut> scores_from_kept_leverages(const Ridge& ridge, double z,
                                                      double tolerance);

}  // namespace rmtfast::sample
