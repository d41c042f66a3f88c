// Passes over the rows that give leave-one-out and leave-group-out residuals at every z.
#pragma once

#include <functional>

#include "fit/folds.hpp"
#include "solvers/ridge/row_map.hpp"

namespace rmtfast::sample {

// Some rows' held-out residuals at one z.
struct Residuals {
  Rows rows;
  Index z_index;
  MatrixRef residuals;  // A column-major rows × d.
  const double* slack;  // 1 − h for each row; null for groups.
};
using Visitor = std::function<void(const Residuals&)>;

// The visitor that fills `result`, at the rows `places`, or in order if that is null. Its copies
// may run side by side.
Visitor store_scores(const TrainingSet& set, const Index* places, LeaveOneOut& result);

// One entry for each z. Those of disjoint sets of rows merge.
struct TrainingSums {
  Vector mse;                 // Σ ω_i ‖r_i‖²
  Vector slack, least_slack;  // The sum and the least of 1 − h_i.
};

// e_i = r_i/(1 − h_i). On the primal side, `rows` may be any part of the system's training set.
// Each thread that takes part has one of the `visitors` to itself.
TrainingSums sweep_rows(const TrainingSet& rows, const RidgeSystem& system, const Vector& z,
                        const std::vector<Visitor>& visitors,
                        Accurate accurate = Accurate::in_each_row);

// Group g is rows[starts[g]] … rows[starts[g + 1] − 1], which leave the fit together. The first
// scored[g] of them are scored, and the others are its gap.
struct Groups {
  std::vector<Index> rows, starts{0}, scored;
  void add(const fit::Fold& fold);
  Index count() const { return static_cast<Index>(starts.size()) - 1; }
  Index size(Index g) const { return starts[g + 1] - starts[g]; }
};

// e_g = (I − H_gg)⁻¹r_g, equation (R1). Returns, for each z, about the least eigenvalue of any I −
// H_gg.
Vector sweep_groups(const TrainingSet& set, const RidgeSystem& system, const Groups& groups,
                    const Vector& z, const Visitor& visit);

}  // namespace rmtfast::sample
