#include "sample/ridge/curve.hpp"

#include <algorithm>
#include <cmath>

#include "search/bracketed.hpp"
#include "simd/dispatch.hpp"
#include "data/underflow.hpp"

namespace rmtfast::sample {
namespace {

// The curve is analytic for |Im log z| < π, so at this spacing nine points interpolate it closely.
constexpr Index kPerDecade = 8, kStencil = 9;
const double kStep = std::log(10.0) / kPerDecade;

enum Column : Index { kZ, kCriterion, kRounding, kTrainMse, kGcv, kDof, kOutputs };

Vector gcv(Index n, const Vector& mse, const Vector& slack) {
  return (mse.cwiseSqrt().cwiseQuotient(slack) * static_cast<double>(n)).cwiseAbs2();
}

// A row for each z.
Matrix tabulate(const Reduction& r, const Vector& z, const CurveSums& sums) {
  const Index n = r.sums->count, d = sums.held_out.cols();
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

// The least criterion, passing over values that rounding has spoiled if there are others.
Index best_row(const Matrix& table) {
  const auto rank = [&](Index k) {
    return std::pair(table(k, kRounding) > 1e-2, table(k, kCriterion));
  };
  Index best = 0;
  for (Index k = 1; k < table.rows(); ++k)
    if (rank(k) < rank(best)) best = k;
  return best;
}

double top_of(const Reduction& r) {
  return r.spectrum.upper > kLeastSquare ? r.spectrum.upper : 1;
}

double default_lower_end(const Reduction& r) {
  return std::max(r.spectrum.lower * 1e-2, top_of(r) * 1e-6);
}

// The median of T's diagonal, which is of the order of most of its eigenvalues.
double typical_eigenvalue(const Reduction& r) {
  Vector diagonal = r.T.diagonal;
  const auto middle = diagonal.data() + diagonal.size() / 2;
  std::nth_element(diagonal.data(), middle, diagonal.data() + diagonal.size());
  return *middle;
}

// The default grid is a stretch of the lattice anchor·10^(j/8), so it scales with the data.
class DefaultGrid {
 public:
  explicit DefaultGrid(const Reduction& r) : r_(r) {
    const double top = top_of(r), lowest = r.spectrum.lower;
    anchor_ = r.spectrum.upper > kLeastSquare
                  ? std::max(r.T.diagonal.mean(), top / r.order() / 2)
                  : 1;
    // Below this, z changes nothing or is lost in rounding. With duplicated rows, the dual's GCV
    // falls for ever.
    const double resolution = top * (r.method == Method::orthogonal ? 1e-26 : 1e-13);
    const bool resolved = lowest > 10 * resolution;
    const double typical = typical_eigenvalue(r);
    const double dual_floor =
        typical > 10 * resolution ? std::min(top * 1e-7, typical * 1e-3) : top * 1e-7;
    floor_ = place(resolved ? lowest * 1e-7 : r.dual ? dual_floor : resolution);
    const double n = r.sums->count;
    if (!r.dual && r.order() + r.intercept >= n) {
      // Moments of too few rows: 1 − h, which is about z over an eigenvalue, is a difference.
      floor_ = std::max(floor_, place(anchor_ * r.order() / n * 3e-3));
    }
    ceiling_ = place(top * 1e9);
    first_ = place(default_lower_end(r));
    last_ = place(top * 1e3);

    // GCV needs no pass, so it can scout for a minimum far below, as columns of unlike scales have.
    const Index stride = kPerDecade / 2;
    const Vector z = values(floor_, last_, stride);
    const TrainingError error = training_error(r, z);
    const Vector scout = gcv(r.sums->count, error.mse, error.slack);
    const double good = scout.minCoeff() * (resolved ? 1.001 : 1.01) + negligible();
    Index k = z.size() - 1;
    while (k > 0 && !(scout[k] <= good)) --k;
    first_ = std::max(floor_, std::min(first_, floor_ + k * stride - 2 * kPerDecade));
  }

  Vector values() const { return values(first_, last_, 1); }

  // The end of `table` that is its minimum and still falls by something that matters.
  GridEdge falling_edge(const Matrix& table) const {
    const Index best = best_row(table), last = table.rows() - 1;
    if (best != 0 && best != last) return GridEdge::none;
    const double value = table(best, kCriterion);
    const double drop = table(best == 0 ? kPerDecade : last - kPerDecade, kCriterion) - value;
    if (drop <= 1e-3 * value + negligible()) return GridEdge::none;
    return best == 0 ? GridEdge::lower : GridEdge::upper;
  }

  // Up to three more decades beyond that end.
  Vector extend(GridEdge edge) {
    const Index first = first_, last = last_;
    if (edge == GridEdge::lower) {
      first_ = std::max(floor_, first_ - 3 * kPerDecade);
      return values(first_, first - 1, 1);
    }
    last_ = std::min(ceiling_, last_ + 3 * kPerDecade);
    return values(last + 1, last_, 1);
  }

 private:
  double negligible() const {
    return r_.y_variance() * (r_.method == Method::single_gram ? 1e-6 : 1e-11);
  }
  Index place(double z) const { return std::lround(std::log(z / anchor_) / kStep); }
  Vector values(Index first, Index last, Index stride) const {
    Vector z(last < first ? 0 : (last - first) / stride + 1);
    for (Index k = 0; k < z.size(); ++k) z[k] = anchor_ * std::exp((first + k * stride) * kStep);
    return z;
  }

  const Reduction& r_;
  double anchor_;
  Index floor_, first_, last_, ceiling_;
};

// Evenly spaced points in log z over the part of a given grid's range where the curve can move.
Vector refining_grid(const Reduction& r, const Vector& z) {
  const double flat = std::max(r.spectrum.lower * 1e-12, top_of(r) * 1e-30);
  const double low = std::max(z.minCoeff(), flat), high = std::min(z.maxCoeff(), top_of(r) * 1e12);
  if (!(high > low * (1 + 1e-9))) return {};
  const double span = std::log(high / low);
  Vector points(std::max<Index>(kStencil, 2 + static_cast<Index>(span / kStep)));
  for (Index k = 0; k < points.size(); ++k) {
    points[k] = low * std::exp(span * k / (points.size() - 1));
  }
  points[points.size() - 1] = high;
  return points;
}

// The minimum of the polynomial through the evenly spaced rows around the best.
search::Point refine(const Matrix& table) {
  const Index best = best_row(table), last = table.rows() - 1;
  const Index first = std::clamp<Index>(best - kStencil / 2, 0, last + 1 - kStencil);
  const search::Point start{table(best, kZ), table(best, kCriterion)};
  if (table.col(kRounding).segment(first, kStencil).maxCoeff() > 1e-2) return start;
  const auto interpolant = [&](double x) {
    double values[kStencil];  // Neville's scheme.
    for (Index i = 0; i < kStencil; ++i) values[i] = table(first + i, kCriterion);
    for (Index order = 1; order < kStencil; ++order)
      for (Index i = 0; i + order < kStencil; ++i)
        values[i] += (values[i + 1] - values[i]) * (x - first - i) / order;
    return values[0];
  };
  const auto at = [&](Index k) { return search::Point{1.0 * k, table(k, kCriterion)}; };
  const search::Point least = search::minimise(interpolant, at(std::max<Index>(0, best - 1)),
                                               at(best), at(std::min(last, best + 1)), 1e-6);
  if (!(least.value < start.value * (1 - 1e-13) && least.value >= 0)) return start;
  return {start.x * std::pow(table(1, kZ) / table(0, kZ), least.x - best), least.value};
}

}  // namespace

void CurveSums::merge(const CurveSums& other) {
  training.mse += other.training.mse;
  training.slack += other.training.slack;
  training.least_slack = training.least_slack.cwiseMin(other.training.least_slack);
  held_out += other.held_out;
  rounding = rounding.cwiseMax(other.rounding);
}

Visitor add_squares(const RidgeProblem& rows, const Reduction& r, Matrix& held_out) {
  return [&, shares = Vector()](const HeldOut& held) mutable {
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
        held_out(held.z_index, c) += sum / r.sums->weight;
      }
    });
  };
}

CurveSums leave_one_out_sums(const RidgeProblem& rows, const Reduction& r, const Vector& z) {
  CurveSums sums{{}, Matrix::Zero(z.size(), rows.Y.cols()), Vector(z.size())};
  sums.training = sweep_rows(rows, r, z, add_squares(rows, r, sums.held_out));
  sums.rounding = beyond_tolerance(r, r.rounding(z, sums.training.least_slack));
  return sums;
}

SharedReduction survey(const RidgeSolver& solver) {
  SharedReduction r = solver.reduction();
  r = solver.reduction_for(Vector::Constant(1, default_lower_end(*r)));
  if (r->method != Method::double_gram || r->spectrum.lower > 1e-12 * r->spectrum.upper) return r;
  if (r->dual) return typical_eigenvalue(*r) < 1e-11 * r->spectrum.upper ? solver.improve(*r) : r;
  const Scatter& sums = *r->sums;
  for (Index j = 0; j < r->order(); ++j) {
    const double variance = sums.gram(j, j) / sums.weight, mean = sums.x_mean.value[j];
    const bool constant = variance <= 1e-28 * mean * mean;
    if (!constant && variance < 1e-12 * r->spectrum.upper) return solver.improve(*r);
  }
  return r;
}

Index dispensable(const Reduction& r, const Vector& criterion, const Vector& rounding) {
  Index count = rounding.size();
  while (count > 0 && rounding[count - 1] == 0) --count;
  if (count == 0 || count + kStencil > rounding.size()) return 0;
  const double trusted = criterion.tail(rounding.size() - count).minCoeff();
  return trusted - criterion.minCoeff() <= 1e-3 * trusted + 1e-8 * r.y_variance() ? count : 0;
}

RidgeCurve trace_curve(const Reduction& r, const Vector& z,
                       const std::function<CurveSums(const Vector&)>& evaluate) {
  const auto table_at = [&](const Vector& points) { return tabulate(r, points, evaluate(points)); };
  RidgeCurve curve;
  Matrix shown;
  search::Point best;
  if (z.size() == 0) {
    DefaultGrid grid(r);
    shown = table_at(grid.values());
    while ((curve.edge = grid.falling_edge(shown)) != GridEdge::none) {
      const Vector more = grid.extend(curve.edge);
      if (more.size() == 0) break;
      const Matrix added = table_at(more);
      const bool below = curve.edge == GridEdge::lower;
      Matrix joined(shown.rows() + added.rows(), shown.cols());
      joined << (below ? added : shown), (below ? shown : added);
      shown = joined;
    }
    const Index spare = dispensable(r, shown.col(kCriterion), shown.col(kRounding));
    shown = shown.bottomRows(shown.rows() - spare).eval();
    if (spare > 0 && curve.edge == GridEdge::lower) curve.edge = GridEdge::none;
    best = refine(shown);
  } else {
    const Vector extra = refining_grid(r, z);
    Vector points(z.size() + extra.size());
    points.head(z.size()) = z;
    points.tail(extra.size()) = extra;
    const Matrix table = table_at(points);
    shown = table.topRows(z.size());
    const Index row = best_row(shown);
    best = {shown(row, kZ), shown(row, kCriterion)};
    if (extra.size()) {
      const search::Point refined = refine(table.bottomRows(extra.size()));
      if (refined.value < best.value * (1 - 1e-13)) best = refined;
    }
    if (shown.col(kCriterion).maxCoeff() > best.value) {
      if (best.x <= z.minCoeff()) curve.edge = GridEdge::lower;
      if (best.x >= z.maxCoeff()) curve.edge = GridEdge::upper;
    }
  }
  curve.z = shown.col(kZ), curve.train_mse = shown.col(kTrainMse);
  curve.gcv = shown.col(kGcv), curve.dof = shown.col(kDof);
  curve.loo_mse_by_output = shown.rightCols(shown.cols() - kOutputs);
  if (shown.cols() > kOutputs) curve.loo_mse = shown.col(kCriterion);
  curve.best_z = best.x, curve.best_mse = best.value;
  warn_of_rounding(curve.report, "the residuals", curve.z, shown.col(kRounding));
  return curve;
}

}  // namespace rmtfast::sample
