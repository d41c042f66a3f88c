// The leave-one-out MSE, equation (3), and GCV, equation (7), along z.
#include "solvers/ridge/curve.hpp"

#include <algorithm>
#include <cmath>

#include "data/float_check.hpp"
#include "search/refining_grid.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast::sample {
namespace {

// The curve is analytic for |Im log z| < π, so at this spacing nine points interpolate it closely.
constexpr Index kPerDecade = 8, kStencil = 9;

// Where a default grid's curve has risen above its minimum, it may have this many times the
// tolerance. That bounds the worst row's score, and the MSE is far more accurate.
constexpr double kLeewayAwayFromMinimum = 10;

enum Column : Index { kZ, kCriterion, kRounding, kTrainMse, kGcv, kDof, kOutputs };

Vector gcv(Index n, const Vector& mse, const Vector& slack) {
  return (mse.cwiseSqrt().cwiseQuotient(slack) * static_cast<double>(n)).cwiseAbs2();
}

// A row for each z.
Matrix tabulate(const Reduction& r, const Vector& z, const CurveSums& sums) {
  const Index n = r.count, d = sums.held_out.cols();
  Matrix table(z.size(), kOutputs + d);
  table.col(kZ) = z;
  table.col(kRounding) = sums.rounding;
  table.col(kTrainMse) = sums.training.mse;
  table.col(kGcv) = gcv(n, sums.training.mse, sums.training.slack);
  table.col(kDof) = (n - sums.training.slack.array()).cwiseMax(0);
  table.col(kCriterion) = table.col(kGcv);
  if (d > 0) {
    table.rightCols(d) = sums.held_out;
    table.col(kCriterion) = sums.held_out.rowwise().sum();
  }
  return table;
}

// The criterion, with values that rounding has spoiled as failures if there are others.
Vector trusted_criterion(const Matrix& table, Index column = kCriterion) {
  if (table.col(kRounding).minCoeff() > kSpoiled) return table.col(column);
  return (table.col(kRounding).array() > kSpoiled).select(HUGE_VAL, table.col(column));
}

search::Curve curve_in(const Matrix& table, Index column = kCriterion) {
  return search::curve_of(table.col(kZ), trusted_criterion(table, column));
}

search::Point refined_minimum(const Matrix& table, Index column) {
  const search::Curve curve = curve_in(table, column);
  const Index best = search::least(curve);
  const search::Point refined = search::interpolated_minimum(curve, best, kStencil);
  return refined.value >= 0 ? refined : curve[best];
}

// The least of a column: at a point that is `shown`, or between the evenly spaced points of `fine`.
search::Point minimum_of(const Matrix& shown, const Matrix& fine, Index column) {
  const search::Curve given = curve_in(shown, column);
  const search::Point best = given[search::least(given)];
  const search::Point refined = fine.rows() ? refined_minimum(fine, column) : best;
  return refined.value < best.value * (1 - 1e-13) ? refined : best;
}

double usual_lower_end(const Reduction& r) {
  return std::max(r.spectrum.lower * 1e-2, r.top() * 1e-6);
}

// Differences in the criterion that are only rounding.
double negligible(const RidgeSystem& system) {
  return system.rhs.variance() * (system.reduction->method == Method::single_gram ? 1e-6 : 1e-11);
}

// The z below which rounding in floats may be more than this share of T + zI. It may be negative.
double float_floor(const Reduction& r, double share) {
  return r.method == Method::single_gram ? r.epsilon() * r.noise() / share - r.spectrum.lower : 0;
}

// Floats show GCV's course down to where their rounding is this share.
constexpr double kScoutedRounding = 0.1;

Vector scouting_grid(const Reduction& r, double per_decade) {
  const double low = std::max(r.least_useful_z(), float_floor(r, kScoutedRounding));
  return search::log_grid(low, r.top() * 1e3, per_decade);
}

// Whether GCV has its minimum where floats are accurate. Below the z that they can scout, it is at
// least what the unpenalised training error gives with the lowest z's degrees of freedom.
bool floats_hold_minimum(const RidgeSystem& system) {
  const Reduction& r = *system.reduction;
  const Vector z = scouting_grid(r, 4);
  TrainingError error = training_error(system, z);
  if (float_floor(r, kScoutedRounding) > 0) error.mse[0] = system.rhs.least_mse;
  // The least 1 − h is taken to be half of the mean.
  const Vector rounding = beyond_tolerance(r, r.rounding(z, error.slack / (2.0 * r.count)));
  return rounding.maxCoeff() == 0 ||
         dispensable(system, gcv(r.count, error.mse, error.slack), rounding) > 0;
}

// Whether columns too small for the Gram matrix to show could lower GCV, by the same bound.
bool hidden_scales_may_matter(const RidgeSystem& system) {
  const Reduction& r = *system.reduction;
  const TrainingError error = training_error(system, scouting_grid(r, 4));
  const double bound = system.rhs.least_mse * std::pow(r.count / error.slack[0], 2);
  return !(bound >
           (1 - search::kGainThatMatters) * gcv(r.count, error.mse, error.slack).minCoeff());
}

// GCV can misjudge a small column that few rows have. So the grid also goes down to the smallest
// column, unless the training error has stopped falling before: leverages only grow as z falls.
double lower_end_for_columns(const RidgeSystem& system) {
  const Reduction& r = *system.reduction;
  const double low = std::max(r.least_useful_z(), r.least_scale() / 100), high = usual_lower_end(r);
  if (!(low < high)) return high;
  const Vector z = search::log_grid(low, high, 1), mse = training_error(system, z).mse;
  const double settled = mse[0] * (1 + 5 * search::kGainThatMatters) + negligible(system);
  Index k = 0;
  while (k + 1 < z.size() && mse[k + 1] <= settled) ++k;
  return k + 1 < z.size() ? z[k] : high;
}

// The default grid is a stretch of the lattice (mean eigenvalue)·10^(j/8), so it scales with X.
search::Range default_range(const RidgeSystem& system) {
  const Reduction& r = *system.reduction;
  const double anchor = std::max(r.T.diagonal.mean(), r.top() / r.order() / 2);
  const auto on_lattice = [&](double z) {
    return anchor * std::pow(10.0, std::round(kPerDecade * std::log10(z / anchor)) / kPerDecade);
  };
  const double floor = r.least_useful_z();
  const double low = std::max({floor, float_floor(r, kLeewayAwayFromMinimum * r.tolerance()),
                               std::min(lower_end_for_columns(system), scouted_z(system) / 100)});
  return {on_lattice(low), r.top() * 1e3,  kPerDecade,        floor,
          r.top() * 1e9,   3 * kPerDecade, negligible(system)};
}

// Evenly spaced points in log z over the part of a given grid's range where the curve can move.
Vector refining_grid(const Reduction& r, const Vector& z) {
  const double flat = std::max(r.spectrum.lower * 1e-12, r.top() * 1e-30);
  return search::refining_grid(z, flat, r.top() * 1e12, kPerDecade, kStencil);
}

// A row whose squared error passes the limit keeps only the limit, in the same proportions.
Visitor add_class_squares(const TrainingSet& rows, const fit::HeldOut& rules, Matrix& held_out) {
  const double most = fit::kLargestRowLoss * rows.Y.row(0).squaredNorm();
  return [&, most](const Residuals& held) {
    const Index count = held.residuals.rows(), d = held.residuals.cols();
    const auto squares = [&](Index c) {
      return Eigen::Map<const Vector>(&held.residuals(0, c), count).cwiseAbs2();
    };
    Vector shares = Vector::Zero(count);
    for (Index c = 0; c < d; ++c) shares += squares(c);
    for (Index i = 0; i < count; ++i)
      shares[i] = rules.loss_shares[held.rows[i]] * most / std::max(shares[i], most);
    for (Index c = 0; c < d; ++c) held_out(held.z_index, c) += shares.dot(squares(c));
  };
}

using Tabulate = std::function<Matrix(const Vector&)>;

Matrix default_table(const RidgeSystem& system, const Tabulate& table_at) {
  std::map<double, Vector> rows;
  const Vector z = search::scan(default_range(system), [&](const Vector& points) {
    const Matrix table = table_at(points);
    for (Index k = 0; k < points.size(); ++k) rows[points[k]] = table.row(k);
    return trusted_criterion(table);
  });
  Matrix table(z.size(), rows.begin()->second.size());
  for (Index k = 0; k < z.size(); ++k) table.row(k) = rows[z[k]];
  return table;
}

}  // namespace

void CurveSums::merge(const CurveSums& other) {
  training.mse += other.training.mse;
  training.slack += other.training.slack;
  training.least_slack = training.least_slack.cwiseMin(other.training.least_slack);
  held_out += other.held_out;
  rounding = rounding.cwiseMax(other.rounding);
}

Visitor add_squares(const TrainingSet& rows, const Reduction& r, Matrix& held_out,
                    const fit::HeldOut* classifier) {
  if (classifier && classifier->classifies()) return add_class_squares(rows, *classifier, held_out);
  return [&, shares = Vector()](const Residuals& held) mutable {
    const Index count = held.residuals.rows();
    const double* weights = rows.weights.size() ? rows.weights.data() + held.rows.first : nullptr;
    if (weights && held.rows.listed) {
      shares.resize(count);
      for (Index i = 0; i < count; ++i) shares[i] = rows.weights[held.rows[i]];
      weights = shares.data();
    }
    simd::run([&] {
      for (Index c = 0; c < held.residuals.cols(); ++c) {
        const double* e = &held.residuals(0, c);
        double sum = 0;
        if (weights) {
#pragma omp simd reduction(+ : sum)
          for (Index i = 0; i < count; ++i) sum += weights[i] * e[i] * e[i];
        } else {
#pragma omp simd reduction(+ : sum)
          for (Index i = 0; i < count; ++i) sum += e[i] * e[i];
        }
        held_out(held.z_index, c) += sum / r.weight;
      }
    });
  };
}

CurveSums leave_one_out_sums(const TrainingSet& rows, const RidgeSystem& system, const Vector& z,
                             const fit::HeldOut* classifier, const Visitor& also) {
  const Reduction& r = *system.reduction;
  CurveSums sums{{}, Matrix::Zero(z.size(), rows.Y.cols()), {}};
  std::vector<Matrix> parts(thread_count(), sums.held_out);
  std::vector<Visitor> visitors;
  for (Matrix& part : parts) {
    visitors.push_back([&, add = add_squares(rows, r, part, classifier)](const Residuals& held) {
      add(held);
      if (also) also(held);
    });
  }
  sums.training = sweep_rows(rows, system, z, visitors, Accurate::in_sums);
  for (const Matrix& part : parts) sums.held_out += part;
  sums.rounding = beyond_tolerance(r, r.rounding(z, sums.training.least_slack));
  return sums;
}

SharedSystem survey(const RidgeSolver& solver, Scales scales) {
  const TrainingSet& set = solver.set();
  const bool near = scales == Scales::near_minimum && !set.is_wide() && !set.X.is_sparse();
  const SharedSystem first = solver.system(near ? kBestZ : 0);
  if (near && first->reduction->method == Method::single_gram && floats_hold_minimum(*first))
    return first;
  const double low = usual_lower_end(*first->reduction);
  const SharedSystem system = solver.system_for(Vector::Constant(1, low));
  const Reduction& r = *system->reduction;
  const bool singular = r.spectrum.lower <= 1e-12 * r.spectrum.upper;
  const bool blind = r.method == Method::double_gram && singular && r.hides_scales();
  return blind && hidden_scales_may_matter(*system) ? solver.improve(*system) : system;
}

double scouted_z(const RidgeSystem& system) {
  const Reduction& r = *system.reduction;
  const Vector z = scouting_grid(r, 2);
  const TrainingError error = training_error(system, z);
  const Vector scout = gcv(r.count, error.mse, error.slack);
  // Among eigenvalues that are only rounding, a small gain means less.
  const double margin = r.spectrum.lower > 10 * r.resolution() ? search::kGainThatMatters : 1e-2;
  const double good = scout.minCoeff() * (1 + margin) + negligible(system);
  Index k = z.size() - 1;
  while (k > 0 && !(scout[k] <= good)) --k;
  return z[k];
}

Index dispensable(const RidgeSystem& system, const Vector& criterion, const Vector& rounding) {
  Index count = rounding.size();
  while (count > 0 && rounding[count - 1] == 0) --count;
  if (count == 0 || count + kStencil > rounding.size()) return 0;
  const double trusted = criterion.tail(rounding.size() - count).minCoeff();
  const double matters = search::kGainThatMatters * trusted + 1e-8 * system.rhs.variance();
  return trusted - criterion.minCoeff() <= matters ? count : 0;
}

RidgeCurve trace_curve(const RidgeSystem& system, const Vector& z,
                       const std::function<CurveSums(const Vector&)>& evaluate, bool refine) {
  const Reduction& r = *system.reduction;
  const auto table_at = [&](const Vector& points) { return tabulate(r, points, evaluate(points)); };
  RidgeCurve curve;
  Matrix shown, fine;
  search::Point best;
  if (z.size() == 0) {
    shown = default_table(system, table_at);
    curve.edge = search::falling_edge(curve_in(shown), negligible(system));
    const Index spare = dispensable(system, shown.col(kCriterion), shown.col(kRounding));
    const double least = shown.col(kCriterion).tail(shown.rows() - spare).minCoeff();
    Index first = spare;
    while (first > 0 && shown(first - 1, kCriterion) > least &&
           shown(first - 1, kRounding) <= kLeewayAwayFromMinimum * r.tolerance()) {
      shown(--first, kRounding) = 0;
    }
    shown = shown.bottomRows(shown.rows() - first).eval();
    if (spare > 0 && curve.edge == GridEdge::lower) curve.edge = GridEdge::none;
    fine = shown;
    best = minimum_of(shown, fine, kCriterion);
  } else {
    const Vector extra = refine ? refining_grid(r, z) : Vector();
    Vector points(z.size() + extra.size());
    points.head(z.size()) = z;
    points.tail(extra.size()) = extra;
    const Matrix table = table_at(points);
    shown = table.topRows(z.size());
    fine = table.bottomRows(extra.size());
    best = minimum_of(shown, fine, kCriterion);
    if (best.x <= z.minCoeff() || best.x >= z.maxCoeff())
      curve.edge = search::falling_edge(curve_in(shown));
  }
  curve.z = shown.col(kZ);
  curve.train_mse = shown.col(kTrainMse);
  curve.gcv = shown.col(kGcv);
  curve.dof = shown.col(kDof);
  curve.loo_mse_by_output = shown.rightCols(shown.cols() - kOutputs);
  if (shown.cols() > kOutputs) curve.loo_mse = shown.col(kCriterion);
  curve.best_z = best.x;
  curve.best_z_by_output.setConstant(shown.cols() - kOutputs, best.x);
  for (Index c = 0, d = curve.best_z_by_output.size(); d > 1 && c < d; ++c)
    curve.best_z_by_output[c] = minimum_of(shown, fine, kOutputs + c).x;
  curve.best_mse = best.value;
  curve.report.warnings = system.doubts;
  warn_of_rounding(curve.report, "the residuals", curve.z, shown.col(kRounding));
  return curve;
}

}  // namespace rmtfast::sample
