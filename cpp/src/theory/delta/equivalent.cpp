#include "rmtfast/equivalent.hpp"

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "base/report.hpp"
#include "search/grid.hpp"
#include "theory/delta/path.hpp"

namespace rmtfast {
namespace {

using theory::Means;

void require_off_the_cut(const std::string& name, Complex z) {
  require(std::isfinite(std::abs(z)) && (z.imag() != 0 || z.real() > 0),
          "z must be finite, and positive unless it has an imaginary part, but ", name, " is ", z);
}

template <class T>
EquivalentMatrix<T> matrix_in_basis(const Mixture& mixture, T z) {
  const double p = static_cast<double>(mixture.dimension());
  require_memory(3 * p * p * sizeof(T), join("a p×p matrix at p = ", mixture.dimension()));
  theory::DeltaSolver<T> solver(mixture, Means::included, false);
  const theory::DeltaSolution<T> solution = solver.solve(z);
  EquivalentMatrix<T> result{solver.matrix(z, solution.delta), {}};
  theory::add_to_report(solution, result.report);
  result.report.iterations = solver.evaluations();
  return result;
}

}  // namespace

Vector default_grid(const Mixture& mixture) {
  const theory::Structure& structure = mixture.structure();
  const Vector shares = mixture.shares();
  const Vector centre = structure.means().lazyProduct(shares);
  const double n = mixture.total_count(), p = static_cast<double>(mixture.dimension());
  const double within = shares.dot(structure.traces());
  const double between = shares.dot((structure.means().colwise() - centre).colwise().squaredNorm());
  double spread = within + between;
  if (spread == 0) spread = centre.squaredNorm();
  if (spread == 0) spread = 1;
  // However large n is, the grid stays above the round-off of a singular covariance.
  const double low =
      (within > 0 ? within : spread) *
      std::max(1e-4 / std::max(n, p), 10 * structure.round_off() / kTolerableRounding);
  const double high = 1e3 * spread / std::min(n, p);
  return search::log_grid(low, high, theory::kPointsPerDecade);
}

DeterministicEquivalent<double> deterministic_equivalent(const Mixture& mixture, const Vector& z,
                                                         const EquivalentOptions& options) {
  const Vector grid = z.size() > 0 ? z : default_grid(mixture);
  require_positive("z", grid);
  const Index k = mixture.classes();
  theory::DeltaPath path(mixture, Means::included, false);
  const auto record = [&](const theory::DeltaSolution<double>& solution) {
    Matrix row(1, k + 1);
    row << solution.delta.transpose(), solution.trace / static_cast<double>(mixture.dimension());
    return std::vector<Matrix>{row};
  };
  const Matrix table = path.tabulate(grid, record, options.interpolate);
  return {grid, table.topRows(k).transpose(), table.row(k), path.report()};
}

DeterministicEquivalent<Complex> complex_deterministic_equivalent(const Mixture& mixture,
                                                                  const VectorOf<Complex>& z) {
  require(z.size() > 0, "z must hold at least one value, but is empty");
  for (Index i = 0; i < z.size(); ++i) {
    require_off_the_cut(z.size() == 1 ? "z" : "z[" + std::to_string(i) + "]", z[i]);
  }
  DeterministicEquivalent<Complex> result{
      z, MatrixOf<Complex>(z.size(), mixture.classes()), VectorOf<Complex>(z.size()), {}};
  const auto keep = [&](Index i, const auto& solution) {
    result.delta.row(i) = solution.delta.template cast<Complex>();
    result.stieltjes[i] = solution.trace / static_cast<double>(mixture.dimension());
    theory::add_to_report(solution, result.report);
  };
  theory::DeltaSolver<Complex> solver(mixture, Means::included, false);
  std::optional<theory::DeltaPath> real_axis;
  theory::DeltaSolution<Complex> last;
  Progress progress("Solving the theory", z.size());
  for (Index i = 0; i < z.size(); ++i, progress.advance()) {
    if (z[i].imag() == 0) {
      if (!real_axis) real_axis.emplace(mixture, Means::included, false);
      keep(i, real_axis->solve(z[i].real()));
      continue;
    }
    theory::DeltaGuess<Complex> guess;
    if (last.converged && (last.z.imag() > 0) == (z[i].imag() > 0))
      guess.delta = last.predict(z[i]);
    keep(i, last = solver.solve(z[i], guess));
  }
  result.report.iterations =
      solver.evaluations() + (real_axis ? real_axis->report().iterations : 0);
  return result;
}

EquivalentMatrix<double> equivalent_matrix(const Mixture& mixture, double z) {
  require_positive("z", z);
  EquivalentMatrix<double> result = matrix_in_basis(mixture, z);
  result.matrix = mixture.structure().operator_from_basis(std::move(result.matrix));
  return result;
}

EquivalentMatrix<Complex> equivalent_matrix(const Mixture& mixture, Complex z) {
  require_off_the_cut("z", z);
  if (z.imag() == 0) {
    const EquivalentMatrix<double> real = equivalent_matrix(mixture, z.real());
    return {real.matrix.cast<Complex>(), real.report};
  }
  EquivalentMatrix<Complex> result = matrix_in_basis(mixture, z);
  result.matrix.real() = mixture.structure().operator_from_basis(result.matrix.real());
  result.matrix.imag() = mixture.structure().operator_from_basis(result.matrix.imag());
  return result;
}

}  // namespace rmtfast
