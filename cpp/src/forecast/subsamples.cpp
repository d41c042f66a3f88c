#include "rmtfast/subsamples.hpp"

#include <algorithm>
#include <map>

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "base/random.hpp"
#include "data/training_set.hpp"
#include "forecast/subsample_head.hpp"
#include "search/grid.hpp"

namespace rmtfast {
namespace {

constexpr Index kParts[] = {2, 4, 8};  // The pilot is cut into this many.
constexpr Index kLeastSubsample = 4;   // Rows.
// Each level has fits on about this many rows in all, and at most this many fits.
constexpr Index kRowsPerLevel = 2500, kMostFitsPerLevel = 4;
// Rows in order of time form up to this many blocks, each this many gaps long if there is room.
constexpr Index kMostTimeBlocks = 32, kGapsPerBlock = 4;
// z is tuned on a quarter. The search starts where the best z would be if it went as this power of
// the size, and the power that it finds is kept within these limits.
constexpr Index kTunedParts = 4;
constexpr double kUsualPower = -0.75, kLeastPower = -3, kGreatestPower = 0.5;

// Of the pilot's rows.
struct Subsample {
  IndexVector fitted;
  Vector scored;  // The weights of the rows that are neither fitted nor within the gap of those.
};

class Sampler {
 public:
  explicit Sampler(const SubsamplePilot& pilot)
      : gap_(std::min(pilot.options.gap, pilot.X.rows())) {
    const Vector& given = pilot.options.sample_weight;
    weights = given.size() ? Vector(given / given.maxCoeff()) : Vector::Ones(pilot.X.rows());
    kept = sample::rows_by_label((weights.array() > 0).cast<Index>())[true];
    const Index n = kept.size();
    const Index blocks =
        std::min(n, gap_ ? std::clamp(n / (kGapsPerBlock * gap_), kParts[2], kMostTimeBlocks) : n);
    IndexVector names(n);
    for (Index i = 0; i < n; ++i)
      names[i] = pilot.options.groups.size() ? pilot.options.groups[kept[i]] : i * blocks / n;
    unit_of_.setZero(weights.size());
    for (const auto& [name, members] : sample::rows_by_label(names)) {
      for (const Index i : members) unit_of_[kept[i]] = units;
      ++units;
    }
    strata_.setZero(units);
    if (pilot.labels.size() == 0 || units < n) return;
    // Classes of one size were drawn so by design, as more rows would be. Any others came at
    // random, and subsamples that kept their shares would understate the gain.
    const auto classes = sample::rows_by_label(pilot.labels(kept));
    const auto has_its_share = [&](const auto& one) {
      return one.second.size() * Index(classes.size()) == n;
    };
    if (std::all_of(classes.begin(), classes.end(), has_its_share))
      strata_(unit_of_(kept)) = pilot.labels(kept);
  }

  // The subsamples for each number of parts that leaves something to fit and to score.
  std::map<Index, std::vector<Subsample>> draw(std::uint64_t seed) const {
    Random random(seed);
    std::vector<IndexVector> orders(kMostFitsPerLevel / kParts[0]);
    for (IndexVector& order : orders) order = shuffle(random);
    std::map<Index, std::vector<Subsample>> levels;
    for (const Index parts : kParts) {
      const Index fits =
          std::min(kMostFitsPerLevel, (kRowsPerLevel * parts + kept.size() - 1) / kept.size());
      for (Index k = 0; parts <= units && k < fits; ++k) {
        std::vector<Index> fitted;
        for (const Index row : kept)
          if (orders[k / parts][unit_of_[row]] * parts / units == k % parts) fitted.push_back(row);
        Subsample drawn = around(fitted);
        if (drawn.fitted.size() >= kLeastSubsample && drawn.scored.any())
          levels[parts].push_back(std::move(drawn));
      }
    }
    return levels;
  }

  // The weighted mean of `values`, and each unit's part in its error.
  std::pair<double, Vector> mean_and_influence(const Vector& values,
                                               const Vector& row_weights) const {
    const Vector shares = row_weights / row_weights.sum();
    double mean = 0;
    for (const Index row : kept) mean += shares[row] * values[row];
    Vector influence = Vector::Zero(units);
    for (const Index row : kept) influence[unit_of_[row]] += shares[row] * (values[row] - mean);
    return {mean, influence};
  }

  Vector weights;
  IndexVector kept;
  Index units = 0;

 private:
  // Each unit's place in a random order, along which every stratum is spread evenly.
  IndexVector shuffle(Random& random) const {
    std::vector<std::pair<double, Index>> keys;
    for (auto [stratum, members] : sample::rows_by_label(strata_)) {
      for (Index k = members.size(); k > 1; --k)
        std::swap(members[k - 1], members[random.index(k)]);
      const double offset = random.uniform();
      for (Index k = 0; k < members.size(); ++k)
        keys.emplace_back((k + offset) / members.size(), members[k]);
    }
    std::sort(keys.begin(), keys.end());
    IndexVector places(units);
    for (Index k = 0; k < units; ++k) places[keys[k].second] = k;
    return places;
  }

  Subsample around(const std::vector<Index>& fitted) const {
    Subsample drawn{Eigen::Map<const IndexVector>(fitted.data(), fitted.size()), weights};
    Index next = 0;
    for (const Index row : fitted)
      for (next = std::max(next, row - gap_); next <= row + gap_ && next < weights.size(); ++next)
        drawn.scored[next] = 0;
    return drawn;
  }

  Index gap_;
  IndexVector unit_of_;
  IndexVector strata_;  // Of each unit: its class, where subsamples keep the classes equal.
};

// The power of the size by which the best z goes, from a subsample with this share of the rows.
double tuned_power(sample::SubsampleHead& head, const Subsample& subsample, double z,
                   double share) {
  constexpr double kPerDecade = 2;
  constexpr Index kParabola = 3;
  std::map<double, double> tried;
  const double start = z * std::pow(share, kUsualPower), step = std::pow(10.0, 1 / kPerDecade);
  const search::Range range{start / step, start * step, kPerDecade,
                            z * std::pow(share, kGreatestPower), z * std::pow(share, kLeastPower)};
  const auto fit_at = head.fits_to(subsample.fitted);
  search::scan(range, [&](const Vector& grid) {
    Vector losses(grid.size());
    const std::vector<Matrix> fits = fit_at(grid);
    for (Index k = 0; k < grid.size(); ++k) {
      tried[grid[k]] = losses[k] =
          head.row_losses(head.scores(fits[k])).dot(subsample.scored) / subsample.scored.sum();
    }
    return losses;
  });
  search::Curve curve;
  for (const auto& [value, loss] : tried) curve.push_back({value, loss});
  const double best = search::interpolated_minimum(curve, search::least(curve), kParabola).x;
  return std::clamp(std::log(best / z) / std::log(share), kLeastPower, kGreatestPower);
}

}  // namespace

SubsampleErrors measure_subsamples(const SubsamplePilot& pilot, std::uint64_t seed) {
  sample::SubsampleHead head(pilot);
  const Sampler sampler(pilot);
  const std::map<Index, std::vector<Subsample>> levels = sampler.draw(seed);
  const auto share_of = [&](const Subsample& drawn) {
    return 1.0 * drawn.fitted.size() / sampler.kept.size();
  };
  Progress progress("Refitting subsamples", 1 + levels.size());

  SubsampleErrors found;
  found.rows = sampler.kept.size(), found.units = sampler.units, found.z = pilot.z;
  found.metric = head.metric(), found.metrics = head.metrics();
  double power = 0;
  if (const auto level = levels.find(kTunedParts); pilot.tuned && level != levels.end()) {
    const Subsample& largest = *std::max_element(
        level->second.begin(), level->second.end(),
        [&](const Subsample& a, const Subsample& b) { return share_of(a) < share_of(b); });
    power = tuned_power(head, largest, pilot.z, share_of(largest));
  }
  if (pilot.tuned) found.z_power = power;
  progress.advance();

  Matrix own = head.own_errors(sampler.weights, sampler.kept);
  require(own(sampler.kept, Eigen::all).allFinite(), "the pilot's held-out ", name_of(found.metric),
          " must be finite for a forecast");
  const Index metrics = own.cols(), count = levels.size();
  if (const double mse = Vector(own.col(0))(sampler.kept).mean(); mse > 0) found.unit = mse;
  own.col(0) /= found.unit;
  Matrix means(metrics, 1 + count);
  std::vector<Matrix> influences(metrics, Matrix(sampler.units, 1 + count));
  const auto record = [&](Index column, const Matrix& values, const Vector& weights) {
    for (Index m = 0; m < metrics; ++m) {
      const auto [mean, influence] = sampler.mean_and_influence(values.col(m), weights);
      means(m, column) = mean, influences[m].col(column) = influence;
    }
  };
  record(0, own, sampler.weights);

  found.shares.setZero(count);
  Index place = 0;
  for (const auto& [parts, level] : levels) {
    Matrix totals = Matrix::Zero(own.rows(), metrics);
    Vector times = Vector::Zero(own.rows());
    for (const Subsample& drawn : level) {
      const double z = pilot.z * std::pow(share_of(drawn), power);
      const Matrix fitted = head.fits_to(drawn.fitted)(Vector::Constant(1, z))[0];
      Matrix excess = head.errors(head.scores(fitted), drawn.scored, drawn.fitted);
      excess.col(0) /= found.unit;
      // A classifier's third metric has terms that depend on which rows are judged.
      Matrix paired = own;
      if (metrics > 2) paired.col(2) = head.own_errors(drawn.scored, drawn.fitted).col(2);
      excess -= paired;
      // A metric that these rows cannot tell, as the AUC of one class, shows no excess.
      for (const Index row : sampler.kept) {
        if (drawn.scored[row] == 0) continue;
        totals.row(row) += excess.row(row).array().isNaN().select(0, excess.row(row));
        ++times[row];
      }
      found.shares[place] += share_of(drawn) / level.size();
    }
    record(++place, times.cwiseMax(1).cwiseInverse().asDiagonal() * totals,
           (times.array() > 0).select(sampler.weights, 0));
    progress.advance();
  }

  found.own = means.col(0), found.excess = means.rightCols(count);
  for (const Matrix& influence : influences)
    found.covariance.push_back(influence.transpose().lazyProduct(influence) *
                               (1.0 * found.units / std::max<Index>(found.units - 1, 1)));
  const Vector deviations =
      (own.col(0).array() / (found.own[0] > 0 ? found.own[0] : 1) - 1).square();
  found.squared_variation = sampler.mean_and_influence(deviations, sampler.weights).first;
  return found;
}

}  // namespace rmtfast
