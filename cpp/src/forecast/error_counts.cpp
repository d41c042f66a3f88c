#include "forecast/error_counts.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "forecast/intervals.hpp"
#include "linalg/blas.hpp"
#include "rmtfast/head.hpp"
#include "search/bracketed.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

// Errors are counted at λ = l/8 for each level l. Many levels smooth the steps of the counts.
constexpr Index kOnce = 8, kLevels = 2 * kOnce + 1, kFirstFitted = 2;
// The baseline's errors follow those of the levels.
constexpr Index kBaseline = kLevels, kCounts = kLevels + 1;

// Level l's weight in the least-squares quadratic at λ = −1, by orthogonal polynomials.
double extrapolation_weight(Index l) {
  constexpr double m = kLevels - kFirstFitted, centre = kFirstFitted + (m - 1) / 2;
  constexpr double square = (m * m - 1) / 12, fourth = square * (m * m - 4) / 15;
  const double x = l - centre, at = -kOnce - centre;
  return (1 + x * at / square + (x * x - square) * (at * at - square) / fourth) / m;
}

// The error rate of k classes whose scores have independent Gaussian noise, against its variance u
// when the true class leads by 1. Added noise moves u along a line, so this is the scale on which
// to extrapolate.
class NoiseScale {
 public:
  // u has a pole at chance, so rates are scaled to keep `highest_rate` clear of it.
  NoiseScale(Index classes, double highest_rate) : rivals_(classes - 1) {
    stretch_ = std::max(1.0, highest_rate / rate(kHighest));
  }

  // ∫ φ(t) (1 − Φ(t + 1/√u)ᵏ⁻¹) dt
  double rate(double u) const {
    constexpr double step = 0.2, root_two_pi = 2.5066282746310002;
    const double lead = 1 / std::sqrt(std::max(u, kLowest));
    double sum = 0;
    for (int node = -40; node <= 40; ++node) {
      const double t = node * step - lead / 2;
      sum -= std::exp(-t * t / 2) * std::expm1(rivals_ * std::log1p(-normal_cdf(-t - lead)));
    }
    return u > 0 ? stretch_ * sum * step / root_two_pi : 0;
  }
  double slope(double u) const { return (rate(1.001 * u) - rate(0.999 * u)) / (0.002 * u); }
  double variance_at(double target) const {
    const auto excess = [&](double log_u) { return std::log(rate(std::exp(log_u)) / target); };
    const double low = std::log(kLowest), high = std::log(2 * kHighest);
    return std::exp(search::find_root(excess, {low, excess(low)}, {high, excess(high)}, 1e-11));
  }

 private:
  static constexpr double kLowest = 0.004, kHighest = 8;
  double rivals_, stretch_ = 1;
};

// Along score + t·noise, row i's true class leads where low_i < t < high_i. `leads` is by how much
// it does at t = 0, and a tie that no noise breaks goes to the first class.
void leading_intervals(const Matrix& leads, MatrixRef noise, const Index* labels, double* low,
                       double* high) {
  const Index rows = leads.rows();
  const double far = std::numeric_limits<double>::infinity();
  Vector own_noise(rows);
  for (Index i = 0; i < rows; ++i) own_noise[i] = noise(i, labels[i]), low[i] = -far, high[i] = far;
  for (Index c = 0; c < leads.cols(); ++c) {
    simd::run([=, lead = &leads(0, c), own = own_noise.data(), rival = &noise(0, c)] {
#pragma omp simd
      for (Index i = 0; i < rows; ++i) {
        const double slope = own[i] - rival[i], crossing = -lead[i] / slope;
        const bool behind = (c != labels[i]) & ((lead[i] < 0) | ((lead[i] == 0) & (c < labels[i])));
        const double from = slope > 0 ? crossing : ((slope == 0) & behind) ? far : -far;
        const double to = slope < 0 ? crossing : far;
        low[i] = from > low[i] ? from : low[i];
        high[i] = to < high[i] ? to : high[i];
      }
    });
  }
}

IndexVector labels_of(const Matrix& Y) {
  require(Y.cols() > 1, "Y must have a column for each of at least 2 classes, but has 1");
  IndexVector labels(Y.rows());
  parallel_for(Y.rows(), Index{1} << 14, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      require(Y.row(i).maxCoeff(&labels[i]) == 1 && (Y.row(i).array() != 0).count() == 1,
              "Y must be one-hot for classification, but row ", i, " is not");
    }
  });
  return labels;
}

fit::HeldOut each_row_alone(const TrainingSet& set) {
  const IndexVector all = IndexVector::LinSpaced(set.rows(), 0, set.rows() - 1);
  return {set, {all, {}}, {labels_of(set.Y), set.Y.cols()}, {}, 0};
}

}  // namespace

PilotClasses::PilotClasses(const Pilot& pilot)
    : pilot_(pilot), held_out_(each_row_alone(pilot.set())) {}

Matrix PilotClasses::scores(const PilotPanel& panel) const {
  const Index rows = panel.residuals.rows();
  Matrix residuals(rows, panel.residuals.cols());
  copy<double, double>(panel.residuals, residuals);
  return pilot_.set().Y.middleRows(panel.first, rows) / pilot_.unit() - residuals;
}

Matrix PilotClasses::decisions(const PilotPanel& panel) const {
  Matrix found = scores(panel);
  const Vector means = held_out_.class_shares / pilot_.unit();
  if (held_out_.intercept) {
    const auto Y = pilot_.set().Y.middleRows(panel.first, found.rows());
    found += ((Y / pilot_.unit()).rowwise() - means.transpose()) / (pilot_.rows() - 1.0);
  }
  held_out_.stretch_own_scores(found, means, panel.first);
  return found;
}

// Noise can pass for a weak signal, which more rows would then seem to bring out.
PilotClasses::Count PilotClasses::count(Matrix scores) const {
  constexpr double kChance = 2, kSure = 4;  // In standard errors.
  const Matrix decisions = held_out_.decisions(std::move(scores), [&](const fit::Departure& d) {
    return (d.share_left() - d.share) / pilot_.unit();
  });
  // As Student's t, which is not bounded by √n.
  const double agreement = held_out_.agreement(decisions);
  const double t =
      agreement / std::sqrt(std::max(1e-12, 1 - agreement * agreement / pilot_.rows()));
  return {(predicted_classes(decisions).array() != labels().array()).cast<double>(),
          std::clamp((t - kChance) / (kSure - kChance), 0.0, 1.0)};
}

Index noise_draws(Index rows, Index classes) {
  return std::clamp<Index>(std::min((Index{1} << 16) / rows, 1024 / classes), 1, 64);
}

ErrorCounts::ErrorCounts(const Pilot& pilot, const PilotClasses& classes)
    : pilot_(pilot),
      classes_(classes),
      errors_(Vector::Zero(kCounts)),
      products_(Matrix::Zero(kCounts, kCounts)) {}

void ErrorCounts::add(const PilotPanel& panel, MatrixRef noise, double variance_share,
                      const Vector& baseline) {
  const Index rows = panel.residuals.rows(), d = panel.residuals.cols(), draws = noise.cols() / d;
  const Index* labels = classes_.labels().data() + panel.first;
  Vector own(rows), low(rows), high(rows);
  Matrix leads = -classes_.decisions(panel), rates = Matrix::Zero(rows, kCounts);
  for (Index i = 0; i < rows; ++i) own[i] = -leads(i, labels[i]);
  leads.colwise() += own;
  const double share = 0.5 / draws;  // Each draw serves for ±t.
  for (Index draw = 0; draw < draws; ++draw) {
    leading_intervals(leads, noise.middleCols(draw * d, d), labels, low.data(), high.data());
    for (Index l = 0; l < kLevels; ++l) {
      const double t = std::sqrt(variance_share * l / kOnce);
      simd::run([=, rate = &rates(0, l), from = low.data(), to = high.data()] {
#pragma omp simd
        for (Index i = 0; i < rows; ++i) {
          rate[i] += (((from[i] < t) & (t < to[i])) ? 0 : share) +
                     (((from[i] < -t) & (-t < to[i])) ? 0 : share);
        }
      });
    }
  }
  if (baseline.size()) rates.col(kBaseline) = baseline.segment(panel.first, rows);
  errors_ += rates.colwise().sum().transpose();
  gemm(1, rates.transpose(), rates, 1, products_);
}

void ErrorCounts::merge(const ErrorCounts& other) {
  errors_ += other.errors_;
  products_ += other.products_;
}

ErrorRate ErrorCounts::error_rate(bool noise_is_lost) const {
  const double n = pilot_.rows();
  const Vector rates = errors_ / n, baseline = Vector::Unit(kCounts, kBaseline);
  const auto variance_along = [&](const Vector& gradient) {
    const double square = gradient.dot(product(products_, gradient).col(0)) / n;
    return std::max(0.0, square - std::pow(gradient.dot(rates), 2)) / (n - 1);
  };
  if (!noise_is_lost) {
    const Vector once = Vector::Unit(kCounts, kOnce);
    return {rates[kOnce], variance_along(once), variance_along(once - baseline), rates[0]};
  }

  const double highest = rates.head(kLevels).maxCoeff();
  const NoiseScale scale(pilot_.set().Y.cols(), highest);
  Vector gradient = Vector::Zero(kCounts);
  double u = 0;
  for (Index l = kFirstFitted; l < kLevels; ++l) {
    const double at_level = scale.variance_at(std::max(rates[l], 0.1 / n));
    u += extrapolation_weight(l) * at_level;
    gradient[l] = extrapolation_weight(l) / scale.slope(at_level);
  }
  u = std::max(u, 0.0);
  // The scale is flat near 0, so the error is carried back by a whole step, not by its slope.
  const double value = scale.rate(u), step = std::sqrt(variance_along(gradient));
  const double error = std::max(scale.rate(u + step) - value, value - scale.rate(u - step));
  const Vector of_value = (step > 0 ? error / step : 0) * gradient;
  return {std::min({value, highest, 1.0}), error * error, variance_along(of_value - baseline),
          rates[0]};
}

}  // namespace rmtfast::sample
