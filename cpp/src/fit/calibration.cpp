// Platt's scaling, by Newton's method on (slope, offsets).
#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "fit/scores.hpp"
#include "linalg/by_tasks.hpp"
#include "linalg/lapack.hpp"
#include "rmtfast/head.hpp"

namespace rmtfast {
namespace {

constexpr double kLeastSlope = 1e-3;  // For scores of unit spread.
constexpr Index kMostCalibrationSteps = 100;

// Platt's targets, (N + 1)/(N + 2) in a class of N rows, with which separable scores get a finite
// slope. Weights that are all multiples of the least count as repeated rows.
Matrix smoothed_targets(const IndexVector& labels, const Vector& weights, Index k) {
  Vector repeats = weights / std::max(weights.minCoeff(), 1e-6 * weights.maxCoeff());
  const Vector whole = repeats.array().round().max(1.0);
  if (((repeats - whole).array().abs() > 1e-12 * whole.array()).any()) repeats.setOnes();
  Vector sizes = Vector::Zero(k), doubts(labels.size());
  for (Index i = 0; i < labels.size(); ++i) sizes[labels[i]] += repeats[i];
  for (Index i = 0; i < labels.size(); ++i) doubts[i] = 1 / (sizes[labels[i]] + 2);
  Matrix targets = (doubts / (k - 1)).replicate(1, k);
  for (Index i = 0; i < labels.size(); ++i) targets(i, labels[i]) = 1 - doubts[i];
  return targets;
}

struct Likelihood {
  Matrix scores;  // Centred, and of unit spread.
  Matrix masses;  // ω times the targets.
  Vector shares;

  struct Value {
    double loss;
    Matrix probabilities;
  };
  Value at(const Vector& x) const {
    Matrix logits = (x[0] * scores).rowwise() + x.tail(scores.cols()).transpose();
    Matrix probabilities = fit::to_log_softmax(logits);
    return {-masses.cwiseProduct(logits).sum(), std::move(probabilities)};
  }

  // Newton's step, and its decrement.
  std::pair<Vector, double> step(const Matrix& P) const {
    const Index k = P.cols();
    const Matrix fitted = shares.asDiagonal() * P;
    const Matrix deviations = scores.colwise() - Vector(P.cwiseProduct(scores).rowwise().sum());
    Vector gradient(1 + k);
    gradient[0] = (fitted - masses).cwiseProduct(scores).sum();
    gradient.tail(k) = (fitted - masses).colwise().sum();
    Matrix hessian(1 + k, 1 + k);
    hessian(0, 0) = fitted.cwiseProduct(deviations.cwiseAbs2()).sum();
    hessian.row(0).tail(k) = fitted.cwiseProduct(deviations).colwise().sum();
    hessian.col(0).tail(k) = hessian.row(0).tail(k).transpose();
    linalg::gemm_by_tasks<double>(-1, fitted.transpose(), P, 0, hessian.bottomRightCorner(k, k));
    hessian.diagonal().tail(k) += fitted.colwise().sum();
    hessian.diagonal().array() += 1e-12;  // The offsets matter only up to a constant.
    Vector direction = -gradient;
    if (!linalg::solve(hessian, direction)) direction.setZero();
    return {direction, -gradient.dot(direction)};
  }
};

// From the classes' shares. The loss is convex, so if it does not fall as the slope leaves 0, the
// scores tell nothing.
Vector most_likely(const Likelihood& likelihood, Report& report) {
  Vector x(1 + likelihood.scores.cols());
  x << kLeastSlope, likelihood.masses.colwise().sum().transpose().array().log().matrix();
  if (!(likelihood.masses.cwiseProduct(likelihood.scores).sum() > 0)) return x;
  Likelihood::Value value = likelihood.at(x);
  for (; report.iterations < kMostCalibrationSteps; ++report.iterations, checkpoint()) {
    const auto [step, decrement] = likelihood.step(value.probabilities);
    if (!(decrement > 1e-12)) return x + step;
    const double before = value.loss;
    double length = 1;
    while ((value = likelihood.at(x + length * step)).loss > before - 0.1 * length * decrement)
      length /= 2;
    x += length * step;
  }
  report.warnings.emplace_back(Warning::Code::not_converged,
                               join("the calibration of probabilities did not converge in ",
                                    kMostCalibrationSteps, " steps"));
  return x;
}

}  // namespace

Calibration calibrate(MatrixRef scores, const IndexVector& labels, const Vector& sample_weight) {
  fit::require_labels(scores, labels, sample_weight);
  require_finite("scores", scores);
  const Vector weights = sample_weight.size() ? sample_weight : Vector::Ones(labels.size());
  Likelihood likelihood{fit::score_for_each_class(scores), {}, weights / weights.sum()};
  Matrix& centred = likelihood.scores;
  const Index k = centred.cols();
  likelihood.masses = likelihood.shares.asDiagonal() * smoothed_targets(labels, weights, k);
  const Vector centre = (likelihood.shares.asDiagonal() * centred).colwise().sum();
  centred.rowwise() -= centre.transpose();
  double spread = std::sqrt(likelihood.shares.dot(centred.cwiseAbs2().rowwise().mean()));
  if (!(spread > 1e-12)) spread = 1;
  centred /= spread;

  Calibration found;
  const Vector x = most_likely(likelihood, found.report);
  found.slope = std::max(x[0], kLeastSlope) / spread;
  found.offsets = x.tail(k) - found.slope * centre;
  return found;
}

Matrix log_probabilities(MatrixRef scores, const Calibration& calibration) {
  Matrix logits = calibration.slope * fit::score_for_each_class(scores);
  require(logits.cols() == calibration.offsets.size(), "scores must be those of ",
          calibration.offsets.size(), " classes, but are of ", logits.cols());
  logits.rowwise() += calibration.offsets.transpose();
  fit::to_log_softmax(logits);
  return logits;
}

}  // namespace rmtfast
