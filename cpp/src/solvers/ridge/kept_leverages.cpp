#include "solvers/ridge/kept_leverages.hpp"

#include "base/stripes.hpp"
#include "linalg/by_tasks.hpp"
#include "linalg/zolotarev.hpp"
#include "solvers/ridge/curve.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

constexpr double kKeptTolerance = 1e-10;
constexpr Index kMostKeptNodes = 64;
constexpr double kMostKeptForms = 0x1p25;
// Up to this condition number the nodes serve for all z > 0, and beyond it from the grid's least.
constexpr double kWellConditioned = 1e7;

// The kept leverages are compared with fresh ones at this many rows, and the worst of all rows is
// taken to be off by this many times the worst of those.
constexpr Index kCheckedRows = 128;
constexpr double kUncheckedMargin = 2;

bool rotation_is_costly(const Ridge::State& state) {
  const TrainingSet& set = state.solver.set();
  const bool plain = state.held_out.folds.are_single_rows() &&
                     state.held_out.rows.dropped.size() == 0 && set.kernel_columns.size() == 0 &&
                     set.penalty_factors.size() == 0;
  const double p = set.X.cols();
  return plain && !set.is_wide() && p >= 64 && set.rows() * p * p >= 1e7;
}

// The pass fits every output at each node too, which with many costs more than a rotation saves.
bool has_many_outputs(const TrainingSet& set) {
  constexpr Index kColumnsPerOutput = 16;
  return set.X.cols() < kColumnsPerOutput * set.Y.cols();
}

// A skeleton depends only on the ends of its grid, if that has more points than it needs nodes.
Skeleton skeleton_over(Interval range, Interval spectrum, const Vector& z) {
  Vector grid(kMostKeptNodes + 1 + z.size());
  grid << Vector::Constant(kMostKeptNodes, range.lower), range.upper,
      z.cwiseMax(range.lower).cwiseMin(range.upper);
  const Skeleton whole = skeleton(grid, spectrum, kKeptTolerance);
  return {whole.nodes, whole.weights.rightCols(z.size())};
}

// With room for the forms, or null if they would take too much.
std::shared_ptr<KeptLeverages> room_for_leverages(const RidgeSystem& system, double least_z) {
  const Reduction& r = *system.reduction;
  const bool all_z = r.spectrum.lower * kWellConditioned > r.top();
  const Interval range{all_z ? r.spectrum.lower * 1e-12 : least_z, r.top() * 1e16};
  if (!(range.lower < range.upper && range.upper / kWidestSkeleton < range.lower)) return nullptr;
  const Vector nodes = skeleton_over(range, r.spectrum, {}).nodes;
  if (nodes.size() > kMostKeptNodes || 1.0 * r.count * nodes.size() > kMostKeptForms)
    return nullptr;
  return std::make_shared<KeptLeverages>(KeptLeverages{std::make_shared<RidgeSystem>(system), range,
                                                       nodes, Matrix(r.count, nodes.size()), 0});
}

// A grid that is not refined is its own nodes, and its leverages serve at no other z.
std::shared_ptr<KeptLeverages> room_at_grid(const RidgeSystem& system, const Vector& z) {
  const Index n = system.reduction->count;
  if (1.0 * n * z.size() > kMostKeptForms) return nullptr;
  return std::make_shared<KeptLeverages>(
      KeptLeverages{std::make_shared<RidgeSystem>(system), {0, 0}, z, Matrix(n, z.size()), 0});
}

// The leave-one-out sums, by a pass that also visits the nodes.
CurveSums sums_keeping_forms(const TrainingSet& set, const Vector& z, const fit::HeldOut& rules,
                             KeptLeverages& kept) {
  const Reduction& r = *kept.system->reduction;
  const Index m = z.size(), first_node = kept.interpolates() ? m : 0;
  Vector with_nodes(first_node + kept.nodes.size());
  with_nodes << z.head(first_node), kept.nodes;
  const CurveSums sums =
      leave_one_out_sums(set, *kept.system, with_nodes, &rules, [&](const Residuals& held) {
        if (held.z_index < first_node) return;
        for (Index i = 0, row = held.rows.first; i < held.residuals.rows(); ++i, ++row) {
          kept.forms(row, held.z_index - first_node) =
              1 - r.intercept * set.weight(row) / r.weight - held.slack[i];
        }
      });
  const TrainingSums& all = sums.training;
  kept.least_slack = all.least_slack.tail(kept.nodes.size()).minCoeff();
  return {{all.mse.head(m), all.slack.head(m), all.least_slack.head(m)},
          sums.held_out.topRows(m),
          sums.rounding.head(m)};
}

// The largest relative error in `slack`, over evenly spaced rows and that of the greatest leverage.
double checked_slack_error(const TrainingSet& set, const RidgeSystem& system, const Vector& z,
                           const Vector& slack) {
  const Index count = std::min(kCheckedRows, set.rows());
  IndexVector rows(count);
  for (Index i = 0; i < count; ++i) rows[i] = i * set.rows() / count;
  slack.minCoeff(&rows[0]);
  Vector fresh(count);
  const Visitor note = [&](const Residuals& held) {
    std::copy_n(held.slack, held.residuals.rows(), &fresh[held.rows.first]);
  };
  sweep_rows(set.select_rows(rows), system, z, {note});
  return (slack(rows).array() / fresh.array() - 1).abs().maxCoeff();
}

// y − r/(1 − h), by panels that stay in cache. Returns the largest held-out residual.
double score_rows_by_slack(const TrainingSet& set, const RidgeSystem& system, const Vector& z,
                           const Vector& slack, Matrix& scores) {
  const Matrix coef = coefficients(system, &set, z).coef;
  const Index p = coef.rows(), height = std::clamp<Index>((Index{1} << 16) / p, 32, 1024);
  // Reading a number costs about as much as sixteen products.
  const Stripes stripes(set.rows(), {p * (coef.cols() + 16.0), 1.0 * p, 0, height});
  scores.resize(set.rows(), coef.cols());
  Vector largest = Vector::Zero(stripes.count());
  std::vector<Panel<double>> panels(stripes.count());
  const auto score_rows = [&](Index stripe, Index first, Index count) {
    Matrix residuals = set.Y.middleRows(first, count).rowwise() - system.rhs.mean.value.transpose();
    residuals.rowwise() -= system.rhs.mean.remainder.transpose();
    const View<double> block = panels[stripe].shape(count, p, set.X.source().layout().row_major);
    system.reduction->read_centred(set.X, {first}, 0, block);
    gemm(-1, block, coef, 1, residuals);
    residuals.array().colwise() /= slack.segment(first, count).array();
    largest[stripe] = std::max(largest[stripe], residuals.cwiseAbs().maxCoeff());
    scores.middleRows(first, count) = set.Y.middleRows(first, count) - residuals;
  };
  Progress progress("Holding out each row", set.rows());
  stripes.for_each_panel(score_rows, &progress);
  return largest.maxCoeff();
}

}  // namespace

Matrix KeptLeverages::weights(const Vector& z) const {
  return skeleton_over(range, system->reduction->spectrum, z).weights;
}

RidgeCurve path_keeping_leverages(const Ridge& ridge, VectorRef grid, bool refine) {
  const Ridge::State& state = ridge.state();
  if (!rotation_is_costly(state)) return held_out_curve(state, grid, Scales::all, refine);
  const TrainingSet& set = state.solver.set();
  if (has_many_outputs(set)) return held_out_curve(state, grid, Scales::near_minimum, refine);
  std::shared_ptr<KeptLeverages> kept;
  const auto pass = [&](const RidgeSystem& system, const Vector& z) {
    if (kept && kept->system->reduction == system.reduction)
      return leave_one_out_sums(set, system, z, &state.held_out);
    kept = refine || grid.size() == 0 ? room_for_leverages(system, z.minCoeff())
                                      : room_at_grid(system, z);
    return kept ? sums_keeping_forms(set, z, state.held_out, *kept)
                : leave_one_out_sums(set, system, z, &state.held_out);
  };
  RidgeCurve curve = held_out_curve(state, grid, pass, Scales::all, refine);
  std::atomic_store(&state.leverages, std::shared_ptr<const KeptLeverages>(kept));
  return curve;
}

std::shared_ptr<const KeptLeverages> kept_leverages(const Ridge& ridge) {
  const auto kept = std::atomic_load(&ridge.state().leverages);
  return kept && kept->interpolates() ? kept : nullptr;
}

std::optional<LeaveOneOut> scores_from_kept_leverages(const Ridge& ridge, double at,
                                                      double tolerance) {
  const std::shared_ptr<const KeptLeverages> kept = std::atomic_load(&ridge.state().leverages);
  if (!kept) return std::nullopt;
  Index node;
  const bool at_node = (kept->nodes.array() - at).abs().minCoeff(&node) == 0;
  if (!at_node && !(at >= kept->range.lower && at <= kept->range.upper)) return std::nullopt;
  const TrainingSet& set = ridge.state().solver.set();
  const RidgeSystem& system = *kept->system;
  const Reduction& r = *system.reduction;
  const Vector z = Vector::Constant(1, at);

  LeaveOneOut result;
  result.leverages = at_node ? Matrix(kept->forms.col(node))
                             : product_by_tasks<double>(kept->forms, kept->weights(z));
  if (r.intercept) result.leverages += set.shares();
  const Vector slack = 1 - result.leverages.array();
  if (!(r.rounding(at, slack.minCoeff()) <= r.tolerance())) return std::nullopt;
  const double largest = score_rows_by_slack(set, system, z, slack, result.scores);
  const double error = kUncheckedMargin * checked_slack_error(set, system, z, slack) * largest;
  if (!(error <= std::max(tolerance, r.tolerance()) * std::sqrt(system.rhs.variance())))
    return std::nullopt;
  result.report.warnings = ridge.warnings();
  return result;
}

}  // namespace rmtfast::sample
