#include "solvers/ridge/wild_row.hpp"

#include "fit/wild_row.hpp"
#include "solvers/ridge/solver.hpp"

namespace rmtfast::sample {

// GCV gives every row the mean leverage, so it tells what the path would be with no wild row. Only
// where it promises far more are the rows read again.
void check_for_wild_row(const Ridge& ridge, RidgeCurve& curve) {
  const fit::HeldOut& held_out = ridge.state().held_out;
  if (held_out.classifies() || !held_out.folds.are_single_rows()) return;
  Index rival;
  if (!(curve.gcv.minCoeff(&rival) < fit::kDecisiveShare * curve.best_mse)) return;
  if (!(curve.loo_mse[rival] > 2 * curve.gcv[rival])) return;
  const Matrix& Y = ridge.state().solver.set().Y;
  const Matrix scores = ridge.leave_one_out(Eigen::Vector2d(curve.best_z, curve.z[rival])).scores;
  const auto losses = [&](Index k) -> Vector {
    const Matrix kept = scores(held_out.rows.kept, Eigen::seqN(k * Y.cols(), Y.cols()));
    return (kept - Y).rowwise().squaredNorm();
  };
  fit::warn_of_wild_row(held_out, losses(0), losses(1), curve.z[rival], curve.report);
}

}  // namespace rmtfast::sample
