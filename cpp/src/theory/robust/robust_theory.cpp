#include "rmtfast/robust_theory.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/constants.hpp"
#include "base/parallel.hpp"
#include "base/report.hpp"
#include "linalg/blas.hpp"
#include "search/grid.hpp"
#include "theory/delta/solver.hpp"
#include "theory/robust/head_judge.hpp"
#include "theory/robust/solver.hpp"

namespace rmtfast {
namespace {

using namespace theory;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// One call of robust_theory.
class Prediction {
 public:
  Prediction(const Mixture& mixture, const Loss& loss, const Targets& targets,
             const RobustTheoryOptions& options)
      : mixture_(mixture),
        linear_(std::get_if<LinearTargets>(&targets)),
        options_(options),
        system_(mixture, loss, targets, options.fit_intercept),
        solver_(system_, options.tolerance, options.max_iterations),
        judge_(mixture, system_.laws(), targets) {}

  RobustTheory run(VectorRef z) {
    result_.z = z.size() > 0 ? Vector(z) : default_grid();
    result_.report.warnings = system_.laws().warnings();
    allocate();
    std::vector<std::pair<double, Index>> descending;
    for (Index row = 0; row < result_.z.size(); ++row) descending.emplace_back(result_.z[row], row);
    std::sort(descending.rbegin(), descending.rend());
    Progress progress("Solving the theory", result_.z.size());
    for (const auto& [value, row] : descending) {
      const RobustSolution& solution = solver_.solve(value);
      note_doubts(solution, value);
      if (solution.x.all.size() > 0) describe(solution, row);
      progress.advance();
    }
    find_best_z();
    result_.report.iterations = solver_.iterations();
    require_enough_samples(mixture_, degrees_of_freedom_);
    return std::move(result_);
  }

 private:
  void allocate() {
    RobustTheory& r = result_;
    const Index count = r.z.size();
    judge_.resize(r, count);
    for (Matrix* field :
         {&r.kappa, &r.eta, &r.theta, &r.rho, &r.train_score_mean, &r.train_score_std})
      field->setConstant(count, mixture_.classes(), kNaN);
    r.intercept = r.train_loss = Vector::Constant(count, kNaN);
    objectives_.setConstant(count, kNaN);
    r.train_error_rate.setConstant(r.error_rate.size(), kNaN);
  }

  // What best_z minimises; infinite where the solver fails.
  double objective(const RobustSolution& solution) const {
    if (!solution.converged) return kInfinity;
    return judge_.objective(solution.x.mean(), solution.variance());
  }

  // Eight decades, and up to eight more at an end, as far as round-off allows. It is scanned at
  // one point a decade, and then filled in.
  Vector default_grid() {
    constexpr double kHalfWidth = 1e4, kWidest = 1e12, kPerDecade = 5;
    const double middle = system_.typical_z();
    const search::Range range{middle / kHalfWidth, middle * kHalfWidth, 1, middle / kWidest,
                              middle * kWidest};
    const Vector decades = search::scan(range, [&](const Vector& z) -> Matrix {
      Vector values(z.size());
      for (Index k = z.size(); k-- > 0;) {
        const RobustSolution& solution = solver_.solve(z[k]);
        const bool widening = z.size() == 1;
        if (widening && !(solution.converged && solution.at.round_off <= kTolerableRounding))
          return {};
        values[k] = objective(solution);
      }
      return values;
    });
    return search::log_grid(decades.minCoeff(), decades.maxCoeff(), kPerDecade);
  }

  void describe(const RobustSolution& solution, Index row) {
    RobustTheory& r = result_;
    const Evaluation& at = solution.at;
    const Vector &shares = system_.directions().shares, kappa = solution.kappa();
    const HeadJudge::Errors errors{at.offset, solution.x.mean(), solution.variance(),
                                   linear_ ? system_.coef_variance(at) : 0};
    judge_.fill(r, row, errors);
    r.kappa.row(row) = kappa;
    r.eta.row(row) = at.x.eta();
    r.theta.row(row) = at.theta;
    r.rho.row(row) = at.rho;
    r.intercept[row] = solution.x.intercept() - system_.directions().centre.dot(at.offset) +
                       (linear_ ? linear_->intercept : 0);

    // A training score is the held-out score plus κg, and Cov(score, g) = −θ·Cov(score, u).
    const Vector with_error = judge_.score_with_error(errors);
    double loss = 0, error_rate = 0;
    for (Index a = 0; a < kappa.size(); ++a) {
      const double mean = errors.mean[a], std = std::sqrt(errors.variance[a]);
      const double eta = solution.x.eta()[a];
      ScoreLaws::Training training = system_.laws().training(a, mean, std, kappa[a]);
      if (linear_) {
        const double added = kappa[a] * (at.rho[a] - eta * eta) - 2 * at.theta[a] * with_error[a];
        training.std =
            std::sqrt(std::max(0.0, std::pow(r.score_std(row, a), 2) + kappa[a] * added));
      } else {
        error_rate += shares[a] * system_.laws().error_rate(a, mean, std, kappa[a]);
      }
      r.train_score_mean(row, a) = r.score_mean(row, a) + kappa[a] * eta;
      r.train_score_std(row, a) = training.std;
      if (shares[a] > 0) loss += shares[a] * training.loss;
    }
    r.train_loss[row] = loss;
    if (!linear_) r.train_error_rate[row] = error_rate;

    if (std::isinf(r.test_loss[row]) && !system_.laws().infinite_loss())
      warn_once(overflowed_, {Warning::Code::rounding, r.z[row],
                              join("the test loss overflows at z = ", r.z[row])});
    if (solution.converged) objectives_[row] = linear_ ? r.excess_mse[row] : r.test_loss[row];
    // p − 2z·tr P
    degrees_of_freedom_ = std::max(
        degrees_of_freedom_, mixture_.total_count() * shares.cwiseProduct(at.theta).dot(kappa));
  }

  void warn_once(bool& warned, Warning warning) {
    if (!std::exchange(warned, true)) result_.report.warnings.push_back(std::move(warning));
  }

  void note_doubts(const RobustSolution& solution, double z) {
    Report& report = result_.report;
    report.residual = std::max(report.residual, solution.error);
    if (!solution.converged) {
      if (!std::exchange(report.converged, false)) return;
      report.message = join("the theory did not converge at z = ", z, ": its last step was ",
                            solution.error, ", against a tolerance of ", options_.tolerance);
      return;
    }
    if (const double smoothing = solution.at.setting.smoothing; smoothing > 0) {
      warn_once(smoothed_, {Warning::Code::rounding, z,
                            join("at z = ", z,
                                 " the scores of a class collapse onto a kink of the loss, which "
                                 "round-off resolves only to about ",
                                 10 * smoothing)});
    }
    if (solution.at.round_off > kTolerableRounding)
      warn_once(rounded_,
                rounding_warning(z, solution.at.round_off, "the theory", kSingularMixture));
    const auto& slopes = solution.at.slopes;
    if (!std::all_of(slopes.begin(), slopes.end(),
                     [](const SlopeMoments& slope) { return slope.resolved; })) {
      warn_once(unresolved_, {Warning::Code::approximation, z,
                              join("the quadrature did not settle at z = ", z, ": check that the ",
                                   "loss's derivatives agree and that its kinks are declared")});
    }
    if (!system_.intercept_is_determined(solution.at)) {
      warn_once(flat_,
                {Warning::Code::ambiguous, z,
                 join("at z = ", z, " the loss is flat in the intercept, so a fit may return ",
                      "any of a range of intercepts, with other scores and error rates; a ",
                      "smaller z pins it down")});
    }
  }

  void find_best_z() {
    constexpr double kTolerance = 1e-3;  // In ln z.
    const search::Minimum best = search::refine(
        search::curve_of(result_.z, objectives_),
        [this](double z) { return objective(solver_.solve(z)); }, kTolerance);
    result_.best_z = best.z;
    result_.edge = best.edge;
  }

  const Mixture& mixture_;
  const LinearTargets* linear_;
  const RobustTheoryOptions options_;
  RobustSystem system_;
  RobustSolver solver_;
  const HeadJudge judge_;
  RobustTheory result_;
  Vector objectives_;  // At each z.
  double degrees_of_freedom_ = 0;
  bool smoothed_ = false, unresolved_ = false, flat_ = false, overflowed_ = false, rounded_ = false;
};

// P = (2zI + Σ c_a θ_a Σ_a)⁻¹
std::unique_ptr<Inverse<double>> factorised(const Mixture& mixture, double z, VectorRef theta) {
  require_positive("z", z);
  require_per_class("theta", theta, mixture.classes());
  auto inverse = mixture.structure().inverse<double>();
  require(inverse->factor(mixture.shares().cwiseProduct(theta), 2 * z),
          "theta must be as robust_theory gave it for z = ", z);
  return inverse;
}

}  // namespace

RobustTheory robust_theory(const Mixture& mixture, const Loss& loss, const Targets& targets,
                           VectorRef z, const RobustTheoryOptions& options) {
  if (z.size() > 0) require_positive("z", z);
  require_positive("tolerance", options.tolerance);
  require(options.max_iterations > 0, "max_iterations must be positive, but is ",
          options.max_iterations);
  return Prediction(mixture, loss, targets, options).run(z);
}

Vector robust_coef_mean(const Mixture& mixture, const Targets& targets, double z, VectorRef eta,
                        VectorRef theta, bool fit_intercept) {
  require_per_class("eta", eta, mixture.classes());
  const Directions directions(mixture, targets, fit_intercept);
  const Vector offset = factorised(mixture, z, theta)->apply(directions.load(eta, z));
  return mixture.structure().from_basis(directions.truth + offset);
}

Matrix robust_coef_cov(const Mixture& mixture, double z, VectorRef theta, VectorRef rho) {
  require_per_class("rho", rho, mixture.classes());
  const Index p = mixture.dimension();
  require_memory(32.0 * p * p, join("the covariance of the coefficients at p = ", p));
  const Structure& structure = mixture.structure();
  const auto inverse = factorised(mixture, z, theta);
  const Vector weights = mixture.shares().cwiseProduct(rho) / mixture.total_count();
  Matrix P = inverse->dense(), sum = Matrix::Zero(p, p);
  for (Index a = 0; a < weights.size(); ++a) {
    sum += weights[a] * structure.apply(a, P);
    checkpoint();
  }
  P.resize(0, 0);
  sum = structure.operator_from_basis(inverse->apply(sum));
  linalg::mirror_lower(sum);
  return sum;
}

}  // namespace rmtfast
