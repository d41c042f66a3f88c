#include "solvers/iterative/outline.hpp"

#include "base/checks.hpp"
#include "data/squares.hpp"
#include "fit/held_out.hpp"
#include "linalg/lapack.hpp"
#include "loss/consistency.hpp"
#include "solvers/convex/newton.hpp"
#include "solvers/convex/scales.hpp"

namespace rmtfast::iterative {
namespace {

bool suits_floats(double size) { return 1e-6 < size && size < 1e6; }

// All must fit in 128 MB, and a factorisation must cost no more than about ten passes.
bool own_covariances_pay(double p, double d, double entries) {
  return d * p * p <= 1 << 24 && p * p * p <= 60 * entries;
}

// A number that travels takes as long as some 400 entries of X do in a pass.
double cost_of_sampling(const RowSummary& summary) {
  constexpr double kLeastCost = 8, kTravel = 400;
  const double n = summary.rows, p = summary.mean.size();
  const double products = std::min(n, kSampledRowsPerColumn * p) * p / (2 * n);
  return std::max(kLeastCost, products + kTravel * summary.chunks * p * p / summary.entries);
}

}  // namespace

Outline::Outline(const RowSummary& summary, const Matrix& targets, const MatrixOf<bool>& lost,
                 Vector penalised_columns)
    : softmax(summary.loss->is_softmax()),
      classifies(summary.class_shares.size() > 0),
      intercept(summary.fit_intercept),
      single_precision(summary.single_precision),
      rows(summary.rows),
      outputs(classifies ? lost.cols() - (lost.cols() == 2 && !softmax) : targets.cols()),
      centre(summary.mean),
      variances(summary.variances.cwiseProduct(penalised_columns)),
      penalised(std::move(penalised_columns)),
      fixed_scores(Matrix::Zero(outputs, lost.rows())) {
  fit_constants(summary, targets);
  floats = suits_floats(std::sqrt(summary.variances.sum())) && suits_floats(units.minCoeff()) &&
           suits_floats(units.maxCoeff());
  if (own_covariances_pay(columns(), outputs, summary.entries)) {
    covariance = summary.covariance;
    sampling_cost = cost_of_sampling(summary);
  } else if (summary.covariance.size()) {
    find_spectrum(summary.covariance);
  }
  if (!classifies || !intercept || !(softmax || summary.loss->is_margin())) return;
  for (Index fold = 0; fold < folds(); ++fold) {
    const bool one_left = lost.row(fold).count() + 1 == lost.cols();
    for (Index j = 0; j < outputs; ++j) {
      const bool gone = lost(fold, lost.cols() - outputs + j);
      fixed_scores(j, fold) = gone       ? fit::kAbsentClassScore
                              : one_left ? -fit::kAbsentClassScore
                                         : 0;
    }
  }
}

void Outline::fit_constants(const RowSummary& summary, const Matrix& targets) {
  const Vector& shares = summary.class_shares;
  null_scores.setZero(outputs);
  units.setOnes(outputs);
  null_curvature = 0;
  if (softmax) {
    if (intercept) null_scores = shares.array().log() - shares.array().log().mean();
    null_curvature = intercept ? (1 - shares.squaredNorm()) / (2 * (outputs - 1)) : 0.5 / outputs;
  }
  for (Index j = 0; !softmax && j < outputs; ++j) {
    convex::Objective objective{summary.loss.get(), Vector(2), Vector(2), intercept};
    if (classifies) {
      const double share = shares[shares.size() - outputs + j];
      objective.y << 1, -1;
      objective.weights << share, 1 - share;
    } else {
      objective.y = targets.col(j);
      objective.weights = summary.target_weights / summary.target_weights.sum();
      if (!summary.loss->is_margin() && !summary.loss->is_for_counts())
        units[j] = robust_scale(objective.y, objective.weights);
    }
    null_scores[j] = objective.null_score();
    const auto local = objective.at(Vector::Constant(objective.y.size(), null_scores[j]));
    null_curvature += local.curvature.sum() / (2 * outputs);
    if (dynamic_cast<const BuiltInLoss*>(objective.loss)) continue;
    const double step = local.slope.cwiseAbs().sum() / local.curvature.sum();
    const std::string mismatch = derivative_mismatch(*objective.loss, objective.y, null_scores[j],
                                                     std::isnormal(step) ? step : 1);
    require(mismatch.empty(), mismatch);
  }
  if (!std::isnormal(null_curvature)) null_curvature = 1;
}

// Beside a column of far greater variance, rounding would hide the others. So that one is scaled
// down, which overstates a penalty that it hardly feels; and a free column is scaled to match.
void Outline::find_spectrum(const Matrix& plain) {
  const Vector diagonal = plain.diagonal();
  const double most = 1e4 * convex::variance_quantile(diagonal, 0.5);
  Vector factors = Vector::Ones(columns());
  for (Index j = 0; j < columns(); ++j)
    if (diagonal[j] > (penalised[j] ? most : 0)) factors[j] = std::sqrt(most / diagonal[j]);
  basis = factors.asDiagonal() * plain * factors.asDiagonal();
  spectrum = linalg::symmetric_eigen(basis, true);
  spectrum = spectrum.cwiseMax(std::max(-spectrum[0], 1e-14 * spectrum.maxCoeff()));
  basis = factors.asDiagonal() * basis;
}

void Outline::pack(const Data& X) {
  packed = PackedColumns::of({X, centre}, penalised, intercept);
  if (!packed) return;
  centre = packed->centre;
  penalised = packed->penalised;
}

Matrix Outline::null_fit() const {
  Matrix fit = Matrix::Zero(outputs, columns() + 1);
  fit.col(columns()) = null_scores;
  return fit;
}

double Outline::typical_z() const {
  const double total = variances.sum();
  return null_curvature * (total > 0 ? total : 1) / std::min(rows, variances.size());
}

// A fit costs more as z falls, so the grid starts short, and grows for as long as the loss falls.
// It does reach the scale of most columns, before which the loss may lie flat or rise. A fit that
// can interpolate feels them sooner.
search::Range Outline::default_range() const {
  constexpr double kPerDecade = 2, kMostPoints = 24, kWidest = 1e8, kNegligibleGain = 1e-4;
  const double high = 30 * typical_z();
  const double low = std::min(typical_z(), (rows > variances.size() ? 1 : 100) * null_curvature *
                                               convex::variance_quantile(variances, 0.25));
  const double per_decade = std::min(kPerDecade, kMostPoints / std::log10(high / low));
  return {low, high, per_decade, low / kWidest, high * kWidest, 1, classifies * kNegligibleGain};
}

Matrix uncentred(MatrixRef fit, const Vector& centre) {
  const Index p = centre.size();
  Matrix result(p + 1, fit.rows());
  linalg::copy(fit.transpose(), View<double>(result));
  for (Index j = 0; j < result.cols(); ++j) result(p, j) -= centre.dot(result.col(j).head(p));
  return result;
}

Matrix Outline::coefficients_of(MatrixRef fit) const {
  if (!packed) return uncentred(fit, centre);
  const Matrix wide = packed->unpacked(uncentred(fit, Vector::Zero(columns())));
  return uncentred(MatrixRef(wide).transpose(), centre);
}

Matrix Outline::fit_of(Matrix coefficients) const {
  const Index p = centre.size();
  for (Index j = 0; j < outputs; ++j)
    coefficients(p, j) =
        intercept ? coefficients(p, j) + centre.dot(coefficients.col(j).head(p)) : 0;
  if (packed) coefficients = packed->packed(coefficients);
  return coefficients.transpose();
}

}  // namespace rmtfast::iterative
