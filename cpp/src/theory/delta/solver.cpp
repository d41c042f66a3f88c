// Newton's method on the δ map, and the starts from which it finds the right root.
#include "theory/delta/solver.hpp"

#include <algorithm>

#include "base/constants.hpp"
#include "base/report.hpp"
#include "linalg/lapack.hpp"
#include "search/bracketed.hpp"

namespace rmtfast::theory {
namespace {

// On the last step. It is added to δ, which is then exact to round-off; the rest is off by as much.
constexpr double kTolerance = 5e-12;
// Steps that round-off keeps above the tolerance count as converged up to this size.
constexpr double kLoosestTolerance = 1e-4;

template <class T>
double relative_size(const VectorOf<T>& change, const VectorOf<T>& delta) {
  double size = 0;
  for (Index a = 0; a < delta.size(); ++a) {
    size = std::max(size, std::abs(change[a]) / std::abs(1.0 + delta[a]));
  }
  return size;
}

template <class T>
struct Step {
  VectorOf<T> change;  // (I − Ψ)⁻¹·gap
  VectorOf<T> slope;   // z·dδ/dz = (I − Ψ)⁻¹Ψ1 − δ
  // (I − Ψ)⁻¹(1 + δ)/(1 + δ). For real z it is positive just if Ψ's spectral radius is below 1.
  VectorOf<T> gain;
};

// The unknowns are scaled by 1 + δ, as the classes' δ may differ by many orders of magnitude.
template <class T>
std::optional<Step<T>> newton_step(const DeltaSolution<T>& state, const VectorOf<T>& gap) {
  const Index k = gap.size();
  MatrixOf<T> system(k, k), sides(k, 3);
  for (Index l = 0; l < k; ++l) {
    const T unit = 1.0 / (1.0 + state.delta[l]);
    for (Index a = 0; a < k; ++a) {
      system(l, a) = T(l == a) - state.psi(l, a) * unit * (1.0 + state.delta[a]);
    }
    sides.row(l) << gap[l] * unit, state.psi.row(l).sum() * unit, 1;
  }
  if (!linalg::solve<T>(std::move(system), sides)) return std::nullopt;
  const VectorOf<T> scale = state.delta.array() + 1;
  return Step<T>{sides.col(0).cwiseProduct(scale), sides.col(1).cwiseProduct(scale) - state.delta,
                 sides.col(2)};
}

// The δ map takes the half plane opposite z into itself, and has one fixed point there.
bool on_branch(Complex z, const VectorOf<Complex>& delta) {
  const double side = (z.imag() > 0) - (z.imag() < 0);
  return std::all_of(delta.data(), delta.data() + delta.size(), [&](Complex value) {
    return side * value.imag() <= 16 * kEpsilon * std::abs(value);
  });
}

// Broyden's update: the least change to Ψ that maps the last step to the change in the map's value.
template <class T>
void update_secant(MatrixOf<T>& psi, const VectorOf<T>& delta, const VectorOf<T>& step,
                   const VectorOf<T>& response) {
  const VectorOf<T> scale = delta.array() + 1, scaled = step.cwiseQuotient(scale);
  const VectorOf<T> dual = scaled.conjugate().cwiseQuotient(scale) / scaled.squaredNorm();
  VectorOf<T> miss = response;
  linalg::gemm<T>(-1, psi, step, 1, miss);
  linalg::gemm<T>(1, miss, dual.transpose(), 1, psi);
}

// Below this relative size, a step is too near round-off to update Ψ from.
constexpr double kLeastSecantStep = 1e-9;
// Steps that shrink more slowly than this call for the exact Ψ.
constexpr double kSlowestSecantRate = 0.1;
// A step this small that goes the wrong way is round-off.
constexpr double kTinyStep = 1e-8;

// For real z, whether Ψ's spectral radius is below 1, as it is at the right root.
template <class T>
bool is_stable(const Step<T>& step) {
  if constexpr (std::is_same_v<T, double>) return step.gain.minCoeff() > 0;
  return true;
}

// Whether exact steps have stopped shrinking because f(δ) − δ, the `gap`, is only round-off. For
// real z they must shrink, so a tiny one that grows is round-off too.
template <class T>
bool is_round_off(const DeltaSolution<T>& state, const VectorOf<T>& gap, double shrinkage) {
  if (!(shrinkage > 0.5 && state.residual < kLoosestTolerance)) return false;
  if (relative_size(gap, state.delta) < 64 * state.round_off) return true;
  return std::is_same_v<T, double> && shrinkage > 1 && state.residual < kTinyStep;
}

}  // namespace

template <class T>
VectorOf<T> DeltaSolution<T>::predict(T other) const {
  VectorOf<T> predicted = delta;
  for (Index a = 0; a < delta.size(); ++a) {
    if (delta[a] != T(0)) predicted[a] *= std::pow(other / z, slope[a] / delta[a]);
  }
  return predicted;
}

// Newton's step is (I − Ψ)⁻¹(f(δ) − δ), equation (9). Ψ costs more than the map f, so near the root
// Broyden's update of it serves while the steps shrink fast, and the exact one is left for the
// evaluation that is expected to be the last.
template <class T>
DeltaSolution<T> DeltaSolver<T>::newton(T z, const DeltaGuess<T>& guess, int steps) {
  DeltaSolution<T> state;
  state.z = z;
  state.delta = guess.delta;
  state.psi = guess.psi;
  state.residual = kInfinity;
  bool exact = guess.psi.size() == 0 || (exact_psi_ && guess.error < kTolerance);
  VectorOf<T> last_delta, last_value;
  for (int count = 0; count < steps; ++count) {
    const std::optional<VectorOf<T>> value = evaluate(state, exact);
    if (!value) break;
    if (!exact && count > 0 && state.residual > kLeastSecantStep) {
      update_secant<T>(state.psi, state.delta, state.delta - last_delta, *value - last_value);
    }
    const VectorOf<T> gap = *value - state.delta;
    const std::optional<Step<T>> step = newton_step(state, gap);
    if (!step || !is_stable(*step)) {
      if (exact) break;
      exact = true;
      continue;
    }
    const double size = relative_size(step->change, state.delta), shrinkage = size / state.residual;
    state.residual = size;
    state.slope = step->slope;
    last_delta = state.delta;
    last_value = *value;
    state.delta += step->change;
    if constexpr (std::is_same_v<T, double>) {
      state.delta = state.delta.cwiseMax(0);
    } else if (!on_branch(z, state.delta)) {
      if (size < kTinyStep) break;
      state.delta = *value;
      exact = true;
      continue;
    }

    const bool stalled = exact && is_round_off(state, gap, shrinkage);
    const bool secant_suffices = !exact_psi_ && state.round_off < kLeastSecantStep;
    if (stalled || ((exact || secant_suffices) && size <= kTolerance)) {
      state.converged = true;
      state.round_off =
          std::max(state.round_off + kEpsilon * step->gain.cwiseAbs().maxCoeff(), size);
      break;
    }
    // The next step is this one times the error in Ψ, and a guess knows Ψ less well than δ.
    const double rate = exact ? size : count == 0 ? 0.1 * std::sqrt(size) : shrinkage;
    const bool last_is_next = size * rate < kTolerance;
    exact = rate > kSlowestSecantRate || (last_is_next && !secant_suffices);
  }
  return state;
}

// The solution if each C_a were (tr C_a/p)·I: δ_a = t·tr C_a/p, where zt + Σ c_a δ_a/(1 + δ_a) =
// p/n.
template <class T>
Vector DeltaSolver<T>::isotropic_start(double z) const {
  const double p = static_cast<double>(mixture_.dimension());
  const Vector variances = sizes_ / p;
  const auto excess = [&](double log_t) {
    const double t = std::exp(log_t);
    double sum = z * t;
    for (Index a = 0; a < shares_.size(); ++a) sum += shares_[a] / (1 + 1 / (t * variances[a]));
    return sum - p / n_;
  };
  const double low = std::log(0.5 * p / n_ / (z + shares_.dot(variances)));
  const double high = std::log(2 * p / n_) - std::log(z);
  if (!std::isfinite(excess(high) + low)) return Vector::Zero(variances.size());
  return variances *
         std::exp(search::find_root(excess, {low, excess(low)}, {high, excess(high)}, 1e-3));
}

// The map is increasing and concave, so from above the root Newton's steps descend to it.
template <>
DeltaSolution<double> DeltaSolver<double>::solve_safely(double z) {
  Vector bound = sizes_ / z / n_;
  if (means_ == Means::centred) bound.setConstant((4 * sizes_.maxCoeff() / z + 1) / (n_ - 1));
  DeltaSolution<double> solution = newton(z, {isotropic_start(z)}, 100);
  return solution.converged ? solution : newton(z, {bound}, 200);
}

// Far from the real axis the map is a contraction. The root is followed from there, straight to z.
template <>
DeltaSolution<Complex> DeltaSolver<Complex>::solve_safely(Complex z) {
  DeltaSolution<Complex> reached =
      newton(z, {isotropic_start(std::abs(z)).cast<Complex>() * (std::abs(z) / z)}, 12);
  if (reached.converged) return reached;
  const double goal = std::abs(z.imag());
  const auto at = [&](double height) { return Complex(z.real(), std::copysign(height, z.imag())); };
  double height = std::max(goal, 2 * sizes_.maxCoeff() * (1 + 1 / n_)), ratio = 10;
  reached = newton(at(height), {sizes_.cast<Complex>() / (n_ * at(height))}, 50);
  while (reached.converged && height > goal) {
    const double lower = std::max(goal, height / ratio);
    DeltaSolution<Complex> next = newton(at(lower), {reached.predict(at(lower))}, 12);
    if (next.converged || ratio < 1.05) {
      reached = std::move(next);
      height = lower;
      ratio = std::min(1e4, std::pow(ratio, 1.5));
    } else {
      ratio = std::sqrt(std::min(ratio, height / lower));
    }
  }
  reached.z = z;
  return reached;
}

template <class T>
DeltaSolution<T> DeltaSolver<T>::solve(T z, const DeltaGuess<T>& guess) {
  bool usable = guess.delta.size() > 0 && guess.delta.allFinite() && guess.psi.allFinite();
  if constexpr (std::is_same_v<T, double>) usable = usable && guess.delta.minCoeff() >= 0;
  if (usable) {
    DeltaSolution<T> solution = newton(z, guess, 16);
    if (solution.converged) return solution;
  }
  return solve_safely(z);
}

template <class T>
void add_to_report(const DeltaSolution<T>& solution, Report& report) {
  report.residual = std::max(report.residual, solution.residual);
  if (!solution.converged && report.converged) {
    report.converged = false;
    report.message = join("δ did not converge at z = ", solution.z, ": its last step was ",
                          solution.residual, " against a tolerance of ", kTolerance,
                          "; z may be too small for double precision at the mixture's scale");
  }
  if (solution.converged && !(solution.round_off <= kTolerableRounding) &&
      report.warnings.empty()) {
    report.warnings.push_back(
        rounding_warning(solution.z, solution.round_off, "the theory", kSingularMixture));
  }
}

void require_enough_samples(const Mixture& mixture, double degrees_of_freedom) {
  constexpr double kSamplesPerDegree = 20;
  const double samples = mixture.estimated_from();
  require(samples == 0 || !(kSamplesPerDegree * degrees_of_freedom > samples),
          "the mixture's moments were estimated from ", samples,
          " samples, too few for a fit with ", std::round(10 * degrees_of_freedom) / 10,
          " effective degrees of freedom, which needs ", kSamplesPerDegree,
          " for each: the predicted errors would be optimistic. Use ridge_path "
          "or robust_path on the samples themselves, or a larger z. To take the moments as exact, "
          "pass mixture.as_population()");
}

#define RMTFAST_INSTANTIATE(T)                                                    \
  template struct DeltaSolution<T>;                                               \
  template DeltaSolution<T> DeltaSolver<T>::newton(T, const DeltaGuess<T>&, int); \
  template DeltaSolution<T> DeltaSolver<T>::solve(T, const DeltaGuess<T>&);       \
  template void add_to_report<T>(const DeltaSolution<T>&, Report&);
RMTFAST_INSTANTIATE(double)
RMTFAST_INSTANTIATE(Complex)
#undef RMTFAST_INSTANTIATE

}  // namespace rmtfast::theory
