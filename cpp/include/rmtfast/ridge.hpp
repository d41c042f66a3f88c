// Ridge regression at every z, with leave-one-out:
//
//   minimise Σ_i w_i ‖y_i − b − βᵀx_i‖² / Σw + z‖β‖²
//
// The direct solver reduces a Gram matrix once, and is exact. The iterative one forms none: it
// estimates leverages from random probes of a fixed seed, and refits groups in at most 20 folds.
#pragma once

#include <memory>

#include "rmtfast/data.hpp"
#include "rmtfast/grid_edge.hpp"
#include "rmtfast/solver_method.hpp"

namespace rmtfast {

struct RidgeOptions {
  bool fit_intercept = true;  // The intercept b is never penalised.
  Vector sample_weight = {};  // Empty for equal weights.
  IndexVector groups = {};    // Rows with one value here are left out together. Empty for none.
  // Rows this near to a group, or to a row if there are none, also leave the fit that scores it.
  Index gap = 0;
  // X is a kernel K, n×n. The coefficients are the dual ones, and new rows are K(new, train).
  bool precomputed_kernel = false;
  // The penalty is z Σ f_j β_j², and f_j may be 0. Empty for ones.
  Vector penalty_factors = {};
  // Y codes classes: one-hot, as ±1 for each class, or as one column of ±1. The held-out MSE then
  // follows the rules of RobustFit::loo_loss, and errors can be counted.
  bool classify = false;
  // Where the iterative solver cannot reach a z, `automatic` hands the problem to the direct one,
  // if that fits in memory. Otherwise the result is NaN, and its report has not converged.
  SolverMethod method = SolverMethod::automatic;
};

// For d outputs, the columns that belong to the k-th z start at k·d.
struct RidgeFit {
  Matrix coef;       // p × d·m
  Vector intercept;  // d·m
  Report report;
};
struct LeaveOneOut {
  Matrix scores;     // n × d·m. A row of zero weight gets the full fit's prediction.
  Matrix leverages;  // n × m: the hat matrix's diagonal. Empty with groups, a gap or probes.
  Report report;
};

// A handle on X (n×p), a copy of Y (n×d), and the reduction, which the first query makes and later
// ones reuse. Where float32 arithmetic or the Gram matrix would lose accuracy at a query's z, a
// more careful reduction replaces it; a doubt that remains is a warning in the report.
// Copies share their state, and all members may be called from several threads.
class RMTFAST_API Ridge {
 public:
  Ridge(Data X, MatrixRef Y, RidgeOptions options = {});

  RidgeFit fit(VectorRef z) const;
  // Output c at z[c]: the coefficients are p × d.
  RidgeFit fit_each(VectorRef z) const;
  // Leaving rows out keeps the penalty z·Σw as it was.
  LeaveOneOut leave_one_out(VectorRef z) const;
  // The same at one z, from the leverages that a path kept, if it did and they would move no score
  // by more than `tolerance` times the spread of Y. 0 stands for the reduction's own tolerance.
  LeaveOneOut leave_one_out_after_path(double z, double tolerance = 0) const;
  // For a classifier's held-out scores at one z: see RobustFit::loo_decisions and loo_error_rate.
  Matrix decisions(MatrixRef loo_scores) const;
  double error_rate(MatrixRef loo_scores) const;

  // S (n × new rows) such that the predictions at X_new are SᵀY. Doubts go in `report`.
  // It comes from the direct solver, whatever the method.
  Matrix smoother(const Data& X_new, double z, Report* report = nullptr) const;
  // The problem in which these rows have zero weight, from a downdate of the Gram matrix.
  // Its z is relative to its own Σw.
  Ridge without(const IndexVector& rows) const;

  // The problem with other targets, on the same reduction.
  Ridge with_targets(MatrixRef Y) const;

  // The solver that answers now: direct or iterative.
  SolverMethod method() const;
  // How many reductions have been made from X, and whether `fit` reads X even with no new one.
  Index reductions() const;
  bool fit_reads_rows() const;
  // Reasons to doubt any held-out score of this problem. Its paths and scores repeat them.
  const std::vector<Warning>& warnings() const;

  // For the library's own use.
  struct RMTFAST_INTERNAL State;
  const State& state() const { return *state_; }

 private:
  explicit Ridge(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

// One entry or row for each z, in the caller's order. Means over samples are weighted.
struct RidgeCurve {
  Vector z, train_mse, gcv;
  Vector dof;  // The hat matrix's trace.
  Vector loo_mse;
  Matrix loo_mse_by_output;
  // The minimum, refined between grid points, of loo_mse, or of gcv where there are no samples.
  double best_z = 0, best_mse = 0;
  GridEdge edge = GridEdge::none;
  Report report;
  Vector best_z_by_output = {};  // The same minimum of each column of loo_mse_by_output.
  SolverMethod method = SolverMethod::direct;
  double best_mse_noise = 0;  // The standard deviation that random probes leave in best_mse.
};

// An empty z stands for a grid that is fitted to the data and extends until it holds the minimum.
// With `keep_leverages` it leaves them with `ridge`, where that takes little room and saves later
// scores and forecasts a pass. Without `refine`, the best of a given grid is one of its points, and
// a short grid costs far less.
RMTFAST_API RidgeCurve ridge_path(const Ridge& ridge, VectorRef z = Vector(),
                                  bool keep_leverages = false, bool refine = true);

inline RidgeCurve ridge_path(Data X, MatrixRef Y, VectorRef z = Vector(),
                             RidgeOptions options = {}) {
  return ridge_path(Ridge(std::move(X), Y, std::move(options)), z);
}

}  // namespace rmtfast
