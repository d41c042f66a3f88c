#include "rmtfast/spectrum.hpp"

#include <algorithm>
#include <numeric>

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "base/parallel.hpp"
#include "theory/spectrum/band_reader.hpp"

namespace rmtfast {

using theory::Band;
using theory::BandReader;
using Quantity = BandReader::Quantity;

namespace {

// The same mixture, held as diagonal or shared if its dense covariances are all diagonal, or all
// multiples of one matrix. That costs an eigendecomposition at most, and pays over many solves.
Mixture simplified(const Mixture& mixture) {
  if (mixture.kind() != Mixture::Kind::dense) return mixture;
  const Index k = mixture.classes(), p = mixture.dimension();
  const auto covariance = [&](Index a) {
    return mixture.stored_covariances().middleCols(a * p, p);
  };
  Index largest = 0;
  const Vector& traces = mixture.structure().traces();
  const Vector scales = traces / traces.maxCoeff(&largest);
  Matrix variances(k, p);
  bool diagonal = true, shared = true;
  for (Index a = 0; a < k; ++a) {
    const auto S = covariance(a);
    variances.row(a) = S.diagonal().cwiseMax(0);
    diagonal &= (S.array() != 0).count() == (S.diagonal().array() != 0).count();
    shared &=
        ((S - scales[a] * covariance(largest)).array().abs() <= 16 * kEpsilon * S.array().abs())
            .all();
  }
  if (!diagonal && !shared) return mixture;
  const Mixture same =
      diagonal ? Mixture::diagonal(mixture.means(), variances, mixture.counts())
               : Mixture::shared(mixture.means(), covariance(largest), mixture.counts(), scales);
  // An eigendecomposition loses the variances of coordinates in very small units.
  const std::vector<bool> all(k, true);
  if (same.structure().rank(all, false) < mixture.structure().rank(all, false)) return mixture;
  return same.with_estimated_from(mixture.estimated_from());
}

std::vector<Index> ascending_order(const char* name, VectorRef values) {
  for (Index i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) require(false, name, " must not be NaN, but ", name, "[", i, "] is");
  }
  std::vector<Index> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](Index i, Index j) { return values[i] < values[j]; });
  return order;
}

}  // namespace

// The law is the atom, and the bulk with all the remaining mass. Where there is no bulk, the spikes
// share that mass.
struct Spectrum::State {
  explicit State(const Mixture& given) : mixture(simplified(given)) {
    const double p = static_cast<double>(mixture.dimension());
    theory::AxisSolver axis(mixture);
    bulk = theory::find_bulk(axis);
    double zeros = bulk.zeros;
    if (const double energy = mixture.structure().means().squaredNorm(); zeros > 0 && energy > 0) {
      // A mean outside the range of the covariances lifts one eigenvalue from zero.
      const double floor = std::max(bulk.floor, 1e-14 * energy);
      zeros -= theory::count_zeros(mixture, theory::Means::ignored, bulk.floor) -
               theory::count_zeros(mixture, theory::Means::included, floor);
      zeros = std::min(zeros, bulk.zeros);
    }
    if (axis.report().converged) spikes = theory::find_spikes(axis, bulk, zeros);
    atom = bulk.bands.empty() && spikes.empty() ? 1 : zeros / p;
    mass = bulk.bands.empty() ? 0 : (1 - atom) / (p - bulk.zeros);
    report = axis.report();
    report.warnings = bulk.warnings;
    warn_of_large_means();
    require_enough_samples(p - zeros);
  }

  // Several means share one k×k matrix, whose small eigenvalues drown in the largest's round-off.
  void warn_of_large_means() {
    if ((mixture.counts().array() > 0).count() < 2) return;
    const Vector lengths = mixture.structure().means().colwise().squaredNorm();
    const double error = kEpsilon * lengths.dot(mixture.shares());
    double least = bulk.bands.empty() ? 1e6 * error : bulk.bands.back().upper;
    if (!spikes.empty()) least = std::min(least, spikes.front().location);
    if (error <= 1e-6 * least) return;
    report.warnings.emplace_back(Warning::Code::rounding,
                                 join("the means are so large that round-off may move a spike by ",
                                      error, ", and spikes below that may be missing or spurious"));
  }

  void require_enough_samples(double rank) const {
    const double samples = mixture.estimated_from();
    require(samples == 0 || 20 * rank <= samples, "the mixture's moments were estimated from ",
            samples, " samples, too few for ", rank,
            " eigenvalues, which need 20 each: the spectrum would spread eigenvalues that sampling "
            "has spread already. To take the moments as exact, pass mixture.as_population()");
  }

  // The cdf where the bulk has so many eigenvalues below.
  double level(double count) const {
    if (count >= static_cast<double>(mixture.dimension())) return 1;
    return std::min(1.0, atom + mass * std::max(0.0, count - bulk.zeros));
  }

  // The quantity at each x, which is constant between the bands.
  Values read(Quantity quantity, VectorRef x) const {
    const std::vector<Index> order = ascending_order("x", x);
    std::vector<double> sorted(order.size()), values(order.size());
    for (std::size_t i = 0; i < order.size(); ++i) sorted[i] = x[order[i]];
    theory::AxisSolver axis(mixture);
    const bool counting = quantity == Quantity::count;
    Progress progress("Finding the spectrum", x.size());
    Index done = 0;
    for (const Band& band : bulk.bands) {
      const Index first =
          std::upper_bound(sorted.begin(), sorted.end(), band.lower) - sorted.begin();
      const Index end =
          std::lower_bound(sorted.begin() + first, sorted.end(), band.upper) - sorted.begin();
      std::fill(values.begin() + done, values.begin() + first, counting ? band.count_below : 0);
      BandReader(axis, bulk, band)
          .read(quantity, sorted.data() + first, end - first, values.data() + first);
      progress.advance(end - done);
      done = end;
    }
    std::fill(values.begin() + done, values.end(), counting ? mixture.dimension() : 0);
    progress.advance(x.size() - done);
    Values result{Vector(x.size()), axis.report()};
    for (std::size_t i = 0; i < order.size(); ++i) result.values[order[i]] = values[i];
    return result;
  }

  // The cdf just after that many spikes, where there is no bulk.
  double spike_level(std::size_t count) const {
    return count == spikes.size() ? 1 : atom + (1 - atom) * count / spikes.size();
  }

  Mixture mixture;
  theory::Bulk bulk;
  std::vector<Spike> spikes;
  double atom;
  double mass;  // Of each eigenvalue of the bulk.
  Report report;
};

Spectrum::Spectrum(const Mixture& mixture) : state_(std::make_shared<const State>(mixture)) {}

Matrix Spectrum::support() const {
  const std::vector<Band>& bands = state_->bulk.bands;
  Matrix ends(bands.size(), 2);
  for (Index i = 0; i < ends.rows(); ++i) ends.row(i) << bands[i].lower, bands[i].upper;
  return ends;
}

double Spectrum::atom() const { return state_->atom; }
const std::vector<Spike>& Spectrum::spikes() const { return state_->spikes; }
const Report& Spectrum::report() const { return state_->report; }

Spectrum::Values Spectrum::density(VectorRef x) const {
  Values result = state_->read(Quantity::log_density, x);
  for (Index i = 0; i < x.size(); ++i) {
    double& value = result.values[i];
    value = value == 0 ? 0 : value * state_->mass / x[i];
  }
  return result;
}

Spectrum::Values Spectrum::cdf(VectorRef x) const {
  Values result = state_->read(Quantity::count, x);
  for (Index i = 0; i < x.size(); ++i) {
    double& value = result.values[i];
    if (x[i] < 0) {
      value = 0;
    } else if (state_->bulk.bands.empty()) {
      const auto passed = [&](const Spike& spike) { return spike.location <= x[i]; };
      value = state_->spike_level(std::count_if(spikes().begin(), spikes().end(), passed));
    } else if (!std::isnan(value)) {
      value = state_->level(value);
    }
  }
  return result;
}

Spectrum::Values Spectrum::quantile(VectorRef levels) const {
  const State& law = *state_;
  const std::vector<Index> order = ascending_order("q", levels);
  for (Index i = 0; i < levels.size(); ++i) {
    require(0 <= levels[i] && levels[i] <= 1, "q must lie in [0, 1], but q[", i, "] is ",
            levels[i]);
  }
  theory::AxisSolver axis(law.mixture);
  Progress progress("Finding the spectrum", levels.size());
  Vector x = Vector::Zero(levels.size());
  auto next = order.begin();
  const auto within = [&](double level) { return next != order.end() && levels[*next] <= level; };
  for (; atom() > 0 && within(atom()); ++next) progress.advance();
  for (const Band& band : law.bulk.bands) {
    BandReader reader(axis, law.bulk, band);
    const double top = law.level(band.count_above);
    for (; within(top); ++next, progress.advance()) {
      const double count = law.bulk.zeros + (levels[*next] - atom()) / law.mass;
      x[*next] = levels[*next] == top ? band.upper : reader.locate(count);
    }
  }
  for (std::size_t i = 0; i < spikes().size(); ++i) {
    for (; within(law.spike_level(i + 1)); ++next) x[*next] = spikes()[i].location;
  }
  return {std::move(x), axis.report()};
}

}  // namespace rmtfast
