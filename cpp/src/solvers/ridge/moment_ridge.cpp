#include <cmath>

#include "base/checks.hpp"
#include "data/design.hpp"
#include "fit/centred_rows.hpp"
#include "linalg/blas.hpp"
#include "rmtfast/moments.hpp"
#include "solvers/ridge/curve.hpp"
#include "solvers/ridge/primal.hpp"

namespace rmtfast {
namespace {

using namespace sample;

// The columns of `batch_sums`, which has a row for each z.
enum BatchColumn : Index { kTraining, kSlack, kLeastSlack, kWorstRounding, kHeldOut };

// Sums about the origin from sums about the mean.
std::shared_ptr<const Scatter> uncentred(Scatter sums) {
  const Vector x = sums.x_mean.value, y = sums.y_mean.value;
  linalg::syrk(sums.weight, x, 1, sums.gram);
  linalg::gemm(sums.weight, x, y.transpose(), 1, sums.cross);
  sums.squares += sums.weight * y.cwiseAbs2();
  require(std::isfinite(sums.gram.trace() + sums.squares.sum()),
          "X and Y must be small enough for their squares to fit in a float64: rescale them");
  sums.x_mean = Mean::zero(x.size());
  sums.y_mean = Mean::zero(y.size());
  return std::make_shared<Scatter>(std::move(sums));
}

TrainingSet as_batch(const RidgeSystem& system, const Data& X, MatrixRef Y, const Vector& weights) {
  const Reduction& r = *system.reduction;
  require(X.cols() == r.order(), "X must have the ", r.order(), " columns of the moments, but has ",
          X.cols());
  require(Y.rows() == X.rows() && Y.cols() == system.rhs.outputs(), "Y must have shape (", X.rows(),
          ", ", system.rhs.outputs(), "), but has shape (", Y.rows(), ", ", Y.cols(), ")");
  require(r.count > r.intercept, "leave-one-out with an intercept needs at least 2 rows");
  require_finite("Y", Y);
  if (weights.size() != X.rows() || (weights.array() != 0).any())
    require_weights(weights, X.rows());
  return {X, Y.eigen(), weights, r.intercept};
}

// The relative error that removing rows of Y has left in the products with X.
double target_rounding(const RidgeSystem& system) {
  const RightHandSide& rhs = system.rhs;
  if (rhs.cancelled == 0) return 0;
  return system.reduction->epsilon() * std::sqrt(rhs.cancelled / rhs.variance());
}

}  // namespace

MomentRidge::MomentRidge(const Moments& moments, bool fit_intercept) {
  require(moments.count() > 0, "moments must hold at least one row");
  std::shared_ptr<const Scatter> sums = moments.pooled().classes_.at(0);
  require(sums->cross.cols() > 0, "moments must hold targets Y, or labels, for a regression");
  const Index p = sums->gram.rows();
  require_memory(32.0 * p * p, join("a ridge path with its ", p, " x ", p, " Gram matrix"));
  RidgeSystem system =
      reduce_columns(fit_intercept ? sums : uncentred(*sums), Method::double_gram, fit_intercept);
  if (!fit_intercept) system.doubts = centring_warnings(*sums);
  system_ = std::make_shared<RidgeSystem>(std::move(system));
}

RidgeFit MomentRidge::fit(VectorRef z) const {
  require_positive("z", z);
  const Reduction& r = *system_->reduction;
  require_memory(16.0 * z.size() * system_->rhs.rotated.size(),
                 join("results at ", z.size(), " values of z"));
  Coefficients solved = coefficients(*system_, nullptr, z);
  RidgeFit fit{std::move(solved.coef), std::move(solved.intercept), {}};
  warn_of_rounding(fit.report, "the coefficients", z,
                   beyond_tolerance(r, solved.rounding.cwiseMax(target_rounding(*system_))));
  return fit;
}

RidgeCurve MomentRidge::path(VectorRef grid) const {
  const Reduction& r = *system_->reduction;
  if (grid.size()) require_positive("z", grid);
  require(r.count > r.intercept, "GCV with an intercept needs at least 2 rows, but has 1 sample");
  return trace_curve(*system_, grid, [&](const Vector& z) {
    const TrainingError error = training_error(*system_, z);
    Vector rounding(z.size());
    for (Index k = 0; k < z.size(); ++k) {
      const double slack = error.slack[k] / r.count, uncertainty = error.uncertainty[k];
      rounding[k] =
          std::max(r.rounding(z[k], slack),
                   uncertainty > 0 ? uncertainty / (system_->rhs.variance() * slack * slack) : 0);
    }
    return CurveSums{{error.mse, error.slack, {}}, {}, beyond_tolerance(r, rounding)};
  });
}

RidgeCurve MomentRidge::path(VectorRef grid, const Pass& pass) const {
  const Index d = system_->rhs.outputs();
  if (grid.size()) require_positive("z", grid);
  return trace_curve(*system_, grid, [&](const Vector& z) {
    const Vector zeros = Vector::Zero(z.size());
    CurveSums total{{zeros, zeros, Vector::Ones(z.size())}, Matrix::Zero(z.size(), d), zeros};
    for (const Matrix& sums : pass(z)) {
      require(sums.rows() == z.size() && sums.cols() == kHeldOut + d,
              "pass must return what batch_sums gives at its z");
      total.merge({{sums.col(kTraining), sums.col(kSlack), sums.col(kLeastSlack)},
                   sums.rightCols(d),
                   sums.col(kWorstRounding)});
    }
    return total;
  });
}

Matrix MomentRidge::batch_sums(const Data& X, MatrixRef Y, const Vector& sample_weight,
                               VectorRef z) const {
  require_positive("z", z);
  const TrainingSet batch = as_batch(*system_, X, Y, sample_weight);
  CurveSums sums = leave_one_out_sums(batch, *system_, z);
  if (!sums.held_out.allFinite()) require_finite_data("X", X);
  Matrix table(z.size(), kHeldOut + Y.cols());
  table.col(kTraining) = sums.training.mse;
  // A row of zero weight has 1 − h = 1, and is not counted.
  table.col(kSlack) = sums.training.slack.array() - (sample_weight.array() == 0).count();
  table.col(kLeastSlack) = sums.training.least_slack;
  table.col(kWorstRounding) = sums.rounding;
  table.rightCols(Y.cols()) = sums.held_out;
  return table;
}

LeaveOneOut MomentRidge::leave_one_out(const Data& X, MatrixRef Y, const Vector& sample_weight,
                                       VectorRef z) const {
  require_positive("z", z);
  const Reduction& r = *system_->reduction;
  const TrainingSet batch = as_batch(*system_, X, Y, sample_weight);
  LeaveOneOut result{Matrix(X.rows(), Y.cols() * z.size()), Matrix(X.rows(), z.size()), {}};
  const Vector slack =
      sweep_rows(batch, *system_, z,
                 std::vector<Visitor>(thread_count(), store_scores(batch, nullptr, result)))
          .least_slack;
  if (!result.scores.allFinite()) require_finite_data("X", X);
  warn_of_rounding(result.report, "the leave-one-out scores", z,
                   beyond_tolerance(r, r.rounding(z, slack)));
  return result;
}

std::vector<Matrix> MomentRidge::pack() const {
  const Reduction& r = *system_->reduction;
  const RightHandSide& rhs = system_->rhs;
  Vector scalars(7);
  scalars << r.intercept, r.count, r.weight, r.cancelled, rhs.cancelled, r.spectrum.lower,
      r.spectrum.upper;
  return {scalars,       r.x_mean.value, r.x_mean.remainder, rhs.mean.value, rhs.mean.remainder,
          rhs.variances, r.T.diagonal,   r.T.off_diagonal,   r.basis,        rhs.rotated};
}

MomentRidge MomentRidge::unpack(const std::vector<MatrixRef>& packed) {
  require(packed.size() == 10, "packed must be what pack returned");
  const Index p = packed[9].rows(), d = packed[9].cols();
  const Index rows[] = {7, p, p, d, d, d, p, p - 1, p};
  for (Index i = 0; i < 9; ++i) {
    require(packed[i].rows() == rows[i] && packed[i].cols() == (i == 8 ? p : 1),
            "packed must be what pack returned");
  }
  const auto part = [&](Index i) { return Vector(packed[i].eigen().col(0)); };
  const Vector scalars = part(0);
  const std::shared_ptr<Reduction> r = bare_primal();
  r->intercept = scalars[0] != 0;
  r->count = static_cast<Index>(scalars[1]);
  r->weight = scalars[2];
  r->cancelled = scalars[3];
  r->x_mean = {part(1), part(2)};
  r->spectrum = {scalars[5], scalars[6]};
  r->T = {part(6), part(7)};
  r->basis = packed[8].eigen();
  MomentRidge ridge;
  ridge.system_ = std::make_shared<RidgeSystem>(
      RidgeSystem{r, {{part(3), part(4)}, part(5), scalars[4], packed[9].eigen()}});
  return ridge;
}

}  // namespace rmtfast
