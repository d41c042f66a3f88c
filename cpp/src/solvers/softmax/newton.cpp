// Equation (S6). One against the rest is k problems that share their passes, so each class has its
// own step lengths.
#include "solvers/softmax/newton.hpp"

#include "base/checks.hpp"
#include "solvers/softmax/sparse_hessian.hpp"

namespace rmtfast::softmax {
namespace {

// The relative noise of an objective, below which a decrement that stops falling has converged.
constexpr double kFloatNoise = 1e-6, kDoubleNoise = 1e-11;
// Factors that have drifted less than the first are as good as new ones. Beyond the second they
// could hide a direction in which the fit has not converged.
constexpr double kNegligibleDrift = 1e-2, kMostDrift = 4;
// A sparse Hessian drops no entry of more than this share of its class's mean curvature. Where
// nearly separated classes have no others, its step overshoots, and the next keeps more.
constexpr double kMostDropped = 0.3, kOvershoot = 0.5;
constexpr Index kMostSteps = 200, kMostStalls = 4;

Vector ratios(const Vector& above, const Vector& below) {
  return (below.array() > 0).select(above.array() / below.array(), 0);
}

}  // namespace

Newton::Newton(Problem& problem) : problem_(problem), dense_(suits_dense_factors(problem)) {
  require_memory(12.0 * problem.rows() * problem.classes,
                 join("the scores of ", problem.rows(), " rows in ", problem.classes, " classes"));
  const auto between_tasks = hold_blas();
  use_precision(!dense_ && problem.given.mixed_precision);
}

void Newton::use_precision(bool single) {
  single_ = single;
  factors_z_ = 0;
  factors_.reset();
  if (single) {
    problem_.features.hold<float>();
    factors_ = block_factors<float>(problem_);
  } else {
    problem_.features.hold<double>();
    factors_ = dense_ ? dense_factors(problem_) : block_factors<double>(problem_);
  }
}

double Newton::full_accuracy() const {
  return single_ && problem_.set.X.single_precision() ? kFloatAccuracy : kDoubleAccuracy;
}

double Newton::rounding_error() const {
  return std::numeric_limits<double>::epsilon() * factors_->condition() /
         std::sqrt(problem_.features.size());
}

void Newton::add_scores(const Matrix& B, double tolerance, Matrix& sum) const {
  const bool in_float = single_ && tolerance >= kFloatAccuracy;
  (in_float ? softmax::add_scores<float> : softmax::add_scores<double>)(problem_, B, sum);
}

void Newton::factorise(Matrix* shifts) {
  while (!factors_->compute(weights_, residuals_, z_, shifts)) use_precision(false);
  factors_z_ = z_;
  drift_ = 0;
}

void Newton::leave_one_out(Matrix& shifts) { factorise(&shifts); }

Vector Newton::pooled(const Vector& by_class) const {
  return problem_.is_softmax() ? Vector::Constant(by_class.size(), by_class.sum()) : by_class;
}

Vector Newton::dots(const Matrix& A, const Matrix& B) const {
  return pooled(A.cwiseProduct(B).colwise().sum().transpose());
}

void Newton::centre(Matrix& B) const {
  if (!problem_.is_softmax()) return;
  Vector sum = Vector::Zero(B.rows());
  for (Index c = 0; c < B.cols(); ++c) sum += B.col(c);
  B.colwise() -= Vector(sum / B.cols());
}

Matrix Newton::precondition(Matrix gradient) const {
  centre(gradient);
  factors_->solve(gradient);
  centre(gradient);
  return gradient;
}

Newton::Iterate Newton::evaluate(Matrix B, bool in_float) {
  Slope slope = (in_float ? slope_at<float> : slope_at<double>)(problem_, weights_, B, residuals_);
  const Matrix shrinkage = (z_ * problem_.features.penalty()).asDiagonal() * B;
  Vector objective = pooled(slope.losses) + dots(B, shrinkage);
  return {std::move(B), slope.gradient + 2 * shrinkage, std::move(objective), slope.losses.sum()};
}

// Until the preconditioned residual is below `goal`. `direction` is that of steepest descent.
Newton::Step Newton::conjugate_gradients(const Iterate& at, Matrix direction, const Vector& goal,
                                         double most_dropped) {
  const Vector ridge = fit::penalty_curvature(z_) * problem_.features.penalty();
  const bool stale = drift_ > kNegligibleDrift;
  const Index most =
      stale ? std::clamp<Index>(factors_->cost_in_passes(), 10, kMostSteps) : kMostSteps;
  Matrix residual = -at.gradient;
  Step step{Matrix::Zero(residual.rows(), residual.cols()), Vector::Zero(residual.cols())};
  Vector size = dots(residual, direction);
  const double first_size = size.sum();

  // A Hessian that is off by the share ε leaves ε² of the decrement. Most entries that are dropped
  // lie far below their limit.
  const double dropped = std::min(most_dropped, 1.5 * std::sqrt(goal.sum() / first_size));
  const std::optional<SparseHessian> sparse =
      dense_ || problem_.features.sparse()
          ? std::nullopt
          : SparseHessian::of(problem_, weights_, residuals_, dropped);
  const auto times = [&](const Matrix& V) {
    if (sparse) return single_ ? sparse->times<float>(V) : sparse->times<double>(V);
    return (single_ ? hessian_times<float> : hessian_times<double>)(problem_, weights_, residuals_,
                                                                    V);
  };
  for (Index taken = 1; taken <= most; ++taken) {
    const Matrix product = times(direction) + ridge.asDiagonal() * direction;
    const Vector length = ratios(size, dots(direction, product));
    step.direction += direction * length.asDiagonal();
    step.decrement += length.cwiseProduct(size);
    residual -= product * length.asDiagonal();
    const Matrix descent = precondition(residual);
    const Vector next = dots(residual, descent);
    step.rate = std::log(first_size / next.sum()) / taken;
    if (!(next.array() > goal.array()).any()) break;
    direction = descent + direction * ratios(next, size).asDiagonal();
    size = next;
  }
  return step;
}

// Backtracks to the minimum of a parabola. False if no length lowers the objective.
bool Newton::search_line(Iterate& at, const Step& step, bool in_float) {
  constexpr double sufficient = 1e-4, shortest = 1e-12;
  const double noise = in_float ? kFloatNoise : kDoubleNoise;
  // The objective cannot fall below zero, whatever the quadratic model says.
  Vector length = ratios(at.objective, step.decrement).cwiseMin(1);
  length = (length.array() > 0).select(length, 1);
  while (length.minCoeff() > shortest) {
    Iterate trial = evaluate(at.B + step.direction * length.asDiagonal(), in_float);
    bool accepted = true;
    for (Index c = 0; c < length.size(); ++c) {
      const double rise = trial.objective[c] - at.objective[c];
      const double promised = length[c] * step.decrement[c];
      if (rise <= noise * at.objective[c] - sufficient * promised) continue;
      const double vertex = promised / (2 * (rise + promised));
      length[c] *= vertex > 0.1 ? std::min(vertex, 0.5) : 0.1;
      accepted = false;
    }
    if (accepted) {
      at = std::move(trial);
      return true;
    }
  }
  at = evaluate(at.B, in_float);
  return false;
}

// Whether new factors would pay for themselves, with a `distance` in ln(decrement) still to go.
bool Newton::factors_are_worn(double rate, double distance) const {
  constexpr double fresh_rate = 1;
  const double steps_saved = distance / std::max(rate, 1e-3) - distance / fresh_rate;
  return drift_ > kNegligibleDrift && steps_saved > factors_->cost_in_passes();
}

// The preconditioner's own decrement costs no pass. Stale factors can make it too small, so it is
// raised by as much as it fell short at the last step.
Report Newton::iterate(Matrix& B, Tolerance wanted) {
  const bool coarse = wanted.fixed >= kFloatAccuracy;
  const auto in_float = [&] { return single_ && coarse; };
  Iterate at = evaluate(B, in_float());
  Report report;
  Vector shortfall = Vector::Constant(B.cols(), std::max(1.0, factors_z_ / z_));
  double least = HUGE_VAL, rate = HUGE_VAL, most_dropped = kMostDropped;
  for (Index stalls = 0;; ++report.iterations) {
    if (factors_z_ == 0 || drift_ > kMostDrift) {
      factorise(nullptr);
      shortfall.setOnes();
      rate = HUGE_VAL;
    }
    Matrix descent = precondition(-at.gradient);
    Vector size = -dots(at.gradient, descent);
    const Vector excess = ratios(shortfall.cwiseProduct(size), at.objective);
    const double worst = excess.allFinite() && at.objective.allFinite() ? excess.maxCoeff() : NAN;
    report.residual = std::sqrt(std::max(worst, 0.0));
    const bool within_noise = worst < (in_float() ? kFloatNoise : kDoubleNoise);
    stalls = within_noise && worst > least / 2 ? stalls + 1 : 0;
    least = std::min(least, worst);
    if (report.iterations == 0) wanted.fixed = std::max(wanted.fixed, wanted.of_first * worst);
    const double tolerance =
        std::max(wanted.fixed, wanted.of_loss * std::min(1.0, at.loss / std::log(B.cols())));
    report.converged = worst <= tolerance || stalls >= kMostStalls;
    if (report.converged || std::isnan(worst)) break;
    if (report.iterations == problem_.given.max_iterations) break;
    if (factors_are_worn(rate, std::log(worst / tolerance))) {
      factorise(nullptr);
      descent = precondition(-at.gradient);
      size = -dots(at.gradient, descent);
      shortfall.setOnes();
    }

    // The linear solve tightens as the fit converges, but need not go far past the tolerance.
    const Vector forcing = excess.cwiseAbs().cwiseSqrt().cwiseMin(0.05).cwiseMax(1e-6);
    const Vector goal = forcing.cwiseProduct(size).cwiseMax(0.3 * tolerance *
                                                            at.objective.cwiseQuotient(shortfall));
    const Step step = conjugate_gradients(at, std::move(descent), goal, most_dropped);
    rate = step.rate;
    shortfall = ratios(step.decrement, size).cwiseMax(1);
    drift_ += std::min(1.0, ratios(step.decrement, at.objective).maxCoeff());
    if (!(step.decrement.maxCoeff() > 0) || !search_line(at, step, in_float())) {
      report.converged = within_noise;
      break;
    }
    if (dots(at.gradient, step.direction).sum() > kOvershoot * step.decrement.sum())
      most_dropped /= 10;
  }
  B = std::move(at.B);
  loss_ = at.loss;
  return report;
}

Report Newton::solve(Matrix& B, double z, const Vector& weights, Tolerance tolerance) {
  require((fit::penalty_curvature(z) * problem_.features.penalty()).allFinite(),
          "X and z must give a finite Hessian, but it overflows at z = ", z, ": rescale them");
  if (z_ > 0) drift_ += std::abs(std::log(z / z_));
  z_ = z;
  weights_ = weights;
  centre(B);
  Report report = iterate(B, tolerance);
  const Index most = problem_.given.max_iterations;
  if (!report.converged && single_ && report.iterations < most) {
    const Index spent = report.iterations;
    use_precision(false);
    report = iterate(B, tolerance);
    report.iterations += spent;
  }
  if (!report.converged) {
    report.message = join("Newton's method did not converge at z = ", z, ": after ",
                          report.iterations, " steps its relative residual is ", report.residual,
                          ", and the tolerance is ", std::sqrt(tolerance.fixed));
  }
  return report;
}

}  // namespace rmtfast::softmax
