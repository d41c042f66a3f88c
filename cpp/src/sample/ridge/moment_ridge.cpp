#include <cmath>

#include "linalg/blas.hpp"
#include "base/checks.hpp"
#include "data/design.hpp"
#include "rmtfast/moments.hpp"
#include "sample/ridge/curve.hpp"
#include "sample/ridge/solver.hpp"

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

RidgeProblem as_batch(const Reduction& r, const Data& X, MatrixRef Y, const Vector& weights) {
  require(X.cols() == r.order(), "X must have the ", r.order(), " columns of the moments, but has ",
          X.cols());
  require(Y.rows() == X.rows() && Y.cols() == r.rhs.cols(), "Y must have shape (", X.rows(), ", ",
          r.rhs.cols(), "), but has shape (", Y.rows(), ", ", Y.cols(), ")");
  require(r.sums->count > r.intercept, "leave-one-out with an intercept needs at least 2 rows");
  require_finite("Y", Y);
  if (weights.size() != X.rows() || (weights.array() != 0).any())
    require_weights(weights, X.rows());
  return {X, Y.eigen(), weights, r.intercept};
}

// The relative error that removing rows of Y has left in the products with X.
double target_rounding(const Reduction& r) {
  const double cancelled = r.sums->cancelled_squares;
  return cancelled > 0 ? r.epsilon() * std::sqrt(cancelled / r.sums->squares.sum()) : 0;
}

}  // namespace

MomentRidge::MomentRidge(const Moments& moments, bool fit_intercept) {
  require(moments.count() > 0, "moments must hold at least one row");
  std::shared_ptr<const Scatter> sums = moments.pooled().classes_.at(0);
  require(sums->cross.cols() > 0, "moments must hold targets Y, or labels, for a regression");
  const Index p = sums->gram.rows();
  require_memory(32.0 * p * p, join("a ridge path with its ", p, " x ", p, " Gram matrix"));
  reduction_ = std::make_shared<Reduction>(
      reduce_columns(fit_intercept ? sums : uncentred(*sums), Method::double_gram, fit_intercept));
}

RidgeFit MomentRidge::fit(VectorRef z) const {
  require_positive("z", z);
  const Reduction& r = *reduction_;
  require_memory(16.0 * z.size() * r.rhs.size(), join("results at ", z.size(), " values of z"));
  Coefficients solved = coefficients(r, nullptr, z);
  RidgeFit fit{std::move(solved.coef), std::move(solved.intercept), {}};
  warn_of_rounding(fit.report, "the coefficients", z,
                   beyond_tolerance(r, solved.rounding.cwiseMax(target_rounding(r))));
  return fit;
}

RidgeCurve MomentRidge::path(VectorRef grid) const {
  const Reduction& r = *reduction_;
  if (grid.size()) require_positive("z", grid);
  require(r.sums->count > r.intercept,
          "GCV with an intercept needs at least 2 rows, but has 1 sample");
  return trace_curve(r, grid, [&](const Vector& z) {
    const TrainingError error = training_error(r, z);
    Vector rounding(z.size());
    for (Index k = 0; k < z.size(); ++k) {
      const double slack = error.slack[k] / r.sums->count, uncertainty = error.uncertainty[k];
      rounding[k] = std::max(r.rounding(z[k], slack),
                             uncertainty > 0 ? uncertainty / (r.y_variance() * slack * slack) : 0);
    }
    return CurveSums{{error.mse, error.slack, {}}, {}, beyond_tolerance(r, rounding)};
  });
}

RidgeCurve MomentRidge::path(VectorRef grid, const Pass& pass) const {
  const Index d = reduction_->rhs.cols();
  if (grid.size()) require_positive("z", grid);
  return trace_curve(*reduction_, grid, [&](const Vector& z) {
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
  const RidgeProblem batch = as_batch(*reduction_, X, Y, sample_weight);
  CurveSums sums = leave_one_out_sums(batch, *reduction_, z);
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
  const Reduction& r = *reduction_;
  const RidgeProblem batch = as_batch(r, X, Y, sample_weight);
  LeaveOneOut result{Matrix(X.rows(), Y.cols() * z.size()), Matrix(X.rows(), z.size()), {}};
  const Vector slack = sweep_rows(batch, r, z, store_scores(batch, nullptr, result)).least_slack;
  if (!result.scores.allFinite()) require_finite_data("X", X);
  warn_of_rounding(result.report, "the leave-one-out scores", z,
                   beyond_tolerance(r, r.rounding(z, slack)));
  return result;
}

std::vector<Matrix> MomentRidge::pack() const {
  const Reduction& r = *reduction_;
  const Scatter& s = *r.sums;
  Vector scalars(7);
  scalars << r.intercept, s.count, s.weight, s.cancelled, s.cancelled_squares, r.spectrum.lower,
      r.spectrum.upper;
  return {scalars,   s.x_mean.value, s.x_mean.remainder, s.y_mean.value, s.y_mean.remainder,
          s.squares, r.T.diagonal,   r.T.off_diagonal,   r.basis,        r.rhs};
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
  auto r = std::make_shared<Reduction>();
  r->intercept = scalars[0] != 0;
  r->sums = std::make_shared<Scatter>(Scatter{static_cast<Index>(scalars[1]),
                                              scalars[2],
                                              {part(1), part(2)},
                                              {part(3), part(4)},
                                              {},
                                              {},
                                              part(5),
                                              scalars[3],
                                              scalars[4]});
  r->spectrum = {scalars[5], scalars[6]};
  r->T = {part(6), part(7)};
  r->basis = packed[8].eigen(), r->rhs = packed[9].eigen();
  MomentRidge ridge;
  ridge.reduction_ = std::move(r);
  return ridge;
}

}  // namespace rmtfast
