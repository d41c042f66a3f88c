#include "theory/spectrum/real_axis.hpp"

#include "base/checks.hpp"
#include "linalg/lapack.hpp"

namespace rmtfast::theory {
namespace {

constexpr int kNewtonSteps = 14;
// Next to an edge, round-off keeps Newton's steps above the solver's own tolerance.
constexpr double kUsableResidual = 1e-8;

}  // namespace

VectorOf<Complex> AxisPoint::predict(double other) const {
  const double ratio = other / x, step = (other - x) / x;
  VectorOf<Complex> predicted(delta.size());
  for (Index a = 0; a < delta.size(); ++a) {
    const Complex value = 1.0 + delta[a], rate = value + slope[a];
    const double square = value.imag() * (value.imag() + 2 * step * rate.imag());
    const double root = std::sqrt(std::abs(square)), real = value.real() + step * rate.real();
    const Complex moved = square >= 0 ? Complex(real, root) : real + std::copysign(root, step);
    predicted[a] = moved / ratio - 1.0;
  }
  return predicted;
}

AxisSolver::AxisSolver(const Mixture& mixture)
    : mixture_(mixture), solver_(mixture, Means::ignored) {}

// The right root has Im δ_a > 0, or else a real δ_a that a small η would move upward: Ψ, restricted
// to those classes, has spectral radius below 1. Both kinds occur at once where classes have
// covariances with orthogonal ranges.
std::optional<AxisPoint> AxisSolver::refine(double x, const VectorOf<Complex>& guess) {
  if (!guess.allFinite()) return std::nullopt;
  const DeltaSolution<Complex> solution = solver_.newton(-x, {guess}, kNewtonSteps);
  if (!solution.converged && !(solution.residual < kUsableResidual)) return std::nullopt;
  AxisPoint point{x, solution.delta, solution.slope};
  std::vector<Index> real;
  bool above = false, below = false;
  for (Index a = 0; a < guess.size(); ++a) {
    if (mixture_.counts()[a] == 0) continue;
    const double noise = 4 * std::max(solution.residual, 1e-13) * std::abs(1.0 + point.delta[a]);
    const double height = point.delta[a].imag();
    if (std::abs(height) <= noise) real.push_back(a);
    above |= height > noise;
    below |= height < -noise;
  }
  if ((above && below) || !stable(solution, real)) return std::nullopt;
  point.inside = above || below;
  for (Index a = 0; a < guess.size(); ++a) {
    const double side = point.inside ? std::copysign(1.0, point.delta[a].imag()) : 0;
    point.delta[a].imag(std::abs(side * point.delta[a].imag()));
    point.slope[a].imag(side * point.slope[a].imag());
  }
  report_.residual = std::max(report_.residual, solution.residual);
  return point;
}

// For a matrix with no negative entry, the spectral radius is below 1 just if (I − Ψ)⁻¹1 > 0.
bool AxisSolver::stable(const DeltaSolution<Complex>& solution,
                        const std::vector<Index>& classes) const {
  const Index size = classes.size();
  Matrix system(size, size);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) {
      const Index l = classes[i], a = classes[j];
      const double unit = std::abs((1.0 + solution.delta[a]) / (1.0 + solution.delta[l]));
      system(i, j) = (i == j) - solution.psi(l, a).real() * unit;
    }
  }
  Vector gain = Vector::Ones(size);
  return size == 0 || (linalg::solve(std::move(system), gain) && gain.minCoeff() > 0);
}

std::optional<AxisPoint> AxisSolver::descend(double x) {
  DeltaGuess<Complex> guess;
  for (double height = 1e-2; height > 1e-15; height /= 30) {
    const DeltaSolution<Complex> above = solver_.solve(-x * Complex(1, height), guess);
    if (!above.converged) break;
    if (auto point = refine(x, above.predict(-x))) return point;
    guess.delta = above.predict(-x * Complex(1, height / 30));
  }
  return std::nullopt;
}

std::optional<AxisPoint> AxisSolver::find(double x, const VectorOf<Complex>& guess) {
  std::optional<AxisPoint> point;
  if (guess.size() > 0) point = refine(x, guess);
  if (!point) point = descend(x);
  if (!point) point = descend(x * (1 + 1e-12));
  if (!point) fail(x);
  return point;
}

void AxisSolver::fail(double x) {
  if (!report_.converged) return;
  report_.converged = false;
  report_.message = join("δ did not reach the right branch at x = ", x,
                         ", which may be too small for double precision at the mixture's scale");
}

// z·tr Q̄ = p − Σ n_a δ_a/(1 + δ_a), so the density needs only δ, and has no cancellation.
double AxisSolver::log_density(const AxisPoint& point) const {
  return weights(point).imag().sum() * (-mixture_.total_count() / kPi);
}

// tr Q̄ is the derivative in z of ln det(Σ w_a Σ_a + zI) + Σ n_a [ln(1 + δ_a) + 1/(1 + δ_a)]. That
// stands for Σ ln(λ + z), whose imaginary part is −π for each eigenvalue λ below x.
double AxisSolver::count(const AxisPoint& point) const {
  const double turns = mixture_.structure().phase(weights(point), -point.x) / kPi;
  double count = point.inside ? turns + log_density(point) : std::round(turns);
  for (Index a = 0; a < point.delta.size(); ++a) {
    count -= mixture_.counts()[a] * (std::abs(std::arg(1.0 + point.delta[a])) / kPi);
  }
  return count;
}

VectorOf<Complex> AxisSolver::weights(const AxisPoint& point) const {
  VectorOf<Complex> w = mixture_.shares().cast<Complex>();
  for (Index a = 0; a < w.size(); ++a) {
    if (w[a] != 0.0) w[a] /= 1.0 + point.delta[a];
  }
  return w;
}

Report AxisSolver::report() const {
  Report report = report_;
  report.iterations = solver_.evaluations();
  return report;
}

}  // namespace rmtfast::theory
