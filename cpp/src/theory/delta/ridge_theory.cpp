// The law of the ridge score, equations (10) and (11).
#include "rmtfast/ridge_theory.hpp"

#include <map>

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "base/parallel.hpp"
#include "linalg/lapack.hpp"
#include "rmtfast/equivalent.hpp"
#include "search/grid.hpp"
#include "theory/delta/class_sandwiches.hpp"
#include "theory/delta/path.hpp"

namespace rmtfast {
namespace {

using theory::DeltaPath;
using Solution = theory::DeltaSolution<double>;

// A record starts with these three numbers. δ, the score means and their covariances follow.
enum Scalar : Index { kTestMse, kTrainMse, kFreedom, kScalars };

// With E β = B = Q̄ Σ_a w_a m_a y_aᵀ, the score of class l has mean S̄_l = Bᵀm_l. Its residual has
// the second moment R_l = e_l e_lᵀ + V_l, where e_l = y_l − S̄_l and V_l = BᵀΣ_l B + Σ_a Ψ_la R_a.
// The part of Ψ_la e_a e_aᵀ that comes from m_a m_aᵀ is the effect of a random number of samples in
// class a, so it is left out for fixed counts.
// With an intercept, means and targets are centred under the weights w.
class ScoreLaw {
 public:
  ScoreLaw(const Mixture& mixture, const RidgeTheoryOptions& options)
      : counts_(mixture.counts()),
        eigenvalue_error_(mixture.structure().round_off() * mixture.structure().traces()),
        targets_(options.targets),
        centred_(options.fit_intercept),
        fixed_counts_(options.fixed_counts) {
    const Index k = mixture.classes();
    if (targets_.size() == 0) targets_.setIdentity(k, k);
    require(targets_.rows() == k, "targets must have a row for each of the ", k,
            " classes, but has ", targets_.rows());
    require_finite("targets", targets_);
    require(std::isfinite(targets_.squaredNorm()), "targets are too large to square: rescale them");
  }

  const Matrix& targets() const { return targets_; }

  std::vector<Matrix> operator()(const Solution& solution) const {
    const Index k = targets_.rows(), d = targets_.cols();
    const Vector& w = solution.weights;
    Matrix scalars = Matrix::Constant(1, kScalars, std::nan(""));
    if (solution.psi_within.size() == 0) {
      return {scalars, solution.delta.transpose(), Matrix::Constant(d * k, 1, std::nan("")),
              Matrix::Constant(d * d, k, std::nan(""))};
    }
    const Vector centre = centre_under(w);
    const Matrix Y = targets_.transpose().colwise() - centre;  // d×k
    const Matrix weighted = Y * w.asDiagonal();
    Matrix means = linalg::product(weighted, solution.mean_forms);
    const Matrix errors = Y - means;
    means.colwise() += centre;

    // Column l holds a d×d matrix of class l.
    Matrix V = Matrix::Zero(d * d, k), biases(d * d, k);
    if (const Matrix B = mean_coordinates(solution, weighted); B.size() > 0)
      theory::set_congruences(solution.sandwiches, B, V);
    for (Index l = 0; l < k; ++l) {
      linalg::gemm(1.0, errors.col(l), errors.col(l).transpose(), 0.0, square(biases, l));
      checkpoint();
    }
    const Matrix gain = amplification(solution);
    constexpr Index strip = 4096;  // Rows of V between checkpoints.
    for (Index first = 0; first < d * d; first += strip) {
      auto rows = V.middleRows(first, std::min(strip, d * d - first));
      linalg::gemm(1.0, biases.middleRows(first, rows.rows()), coupling(solution).transpose(), 1.0,
                   rows);
      rows = linalg::product(rows, gain.transpose());
      checkpoint();
    }

    scalars.setZero();
    for (Index l = 0; l < k; ++l) {
      linalg::mirror_lower(square(V, l));
      const double risk =
          (square(V, l).eigen().trace() + errors.col(l).squaredNorm()) * counts_[l] / counts_.sum();
      const double leverage = 1 + solution.delta[l];
      scalars(kTestMse) += risk;
      scalars(kTrainMse) += risk / leverage / leverage;
      scalars(kFreedom) += counts_[l] * (solution.delta[l] / leverage);
    }
    return {scalars, solution.delta.transpose(), Eigen::Map<const Vector>(means.data(), d * k), V};
  }

  // Round-off in Σ_l moves BᵀΣ_l B by up to ‖B‖² times that in its eigenvalues. That is a large
  // share of the scores' variance, though δ hardly moves, where B lies along directions that have
  // almost none.
  double round_off(const Solution& solution) const {
    if (eigenvalue_error_.maxCoeff() == 0) return 0;
    const Matrix Y = targets_.transpose().colwise() - centre_under(solution.weights);
    const Matrix weighted = Y * solution.weights.asDiagonal();
    const Matrix gram = linalg::product(weighted.transpose(), weighted);
    const Vector biases =
        (Y - linalg::product(weighted, solution.mean_forms)).colwise().squaredNorm();
    Vector variances = linalg::product(coupling(solution), biases);
    if (const Matrix B = mean_coordinates(solution, weighted); B.size() > 0)
      variances += theory::class_traces(solution.sandwiches, linalg::product(B, B.transpose()));
    const double moved =
        eigenvalue_error_.dot(counts_) * gram.cwiseProduct(solution.squared_forms).sum();
    const double resolved = kEpsilon * targets_.cwiseAbs2().maxCoeff() * counts_.sum();
    return moved > 0 ? moved / (std::abs(variances.dot(counts_)) + resolved) : 0;
  }

 private:
  // B in the coordinates of the solution's sandwiches. It is empty where all the means are zero.
  static Matrix mean_coordinates(const Solution& solution, const Matrix& weighted_targets) {
    if (solution.sandwiches.plain.size() == 0) return {};
    return linalg::product(solution.loadings, weighted_targets.transpose());
  }

  Vector centre_under(const Vector& w) const {
    if (!centred_) return Vector::Zero(targets_.cols());
    return linalg::product(targets_.transpose(), w) / w.sum();
  }

  const Matrix& coupling(const Solution& solution) const {
    return fixed_counts_ ? solution.psi_within : solution.psi;
  }

  View<double> square(Matrix& columns, Index l) const {
    return {&columns(0, l), targets_.cols(), targets_.cols(), 1, targets_.cols()};
  }

  // (I − Ψ)⁻¹, inverted in the scale of 1 + δ, in which it is balanced.
  static Matrix amplification(const Solution& solution) {
    const Vector scale = solution.delta.array() + 1;
    Matrix A = -(scale.cwiseInverse().asDiagonal() * solution.psi * scale.asDiagonal());
    A.diagonal().array() += 1;
    if (!linalg::invert(A)) A.setConstant(std::nan(""));
    return scale.asDiagonal() * A * scale.cwiseInverse().asDiagonal();
  }

  Vector counts_;
  Vector eigenvalue_error_;  // How far round-off may move an eigenvalue of each Σ_l.
  Matrix targets_;
  bool centred_, fixed_counts_;
};

DeltaPath make_path(const Mixture& mixture, const ScoreLaw& law,
                    const RidgeTheoryOptions& options) {
  return {mixture, options.fit_intercept ? theory::Means::centred : theory::Means::included, true,
          [&law](const Solution& solution) { return law.round_off(solution); }};
}

// The default grid gains up to four decades at an end. A decade that is in doubt is left out, of
// the report too: nobody asked for it.
Matrix tabulate_default_grid(const Mixture& mixture, DeltaPath& path, const ScoreLaw& law,
                             bool interpolate, RidgeTheory& result) {
  constexpr double kWidest = 1e4;
  constexpr Index kDecade = theory::kPointsPerDecade;
  const Vector first = default_grid(mixture);
  require_positive("z", first);
  const double low = first.minCoeff(), high = first.maxCoeff();
  std::map<double, Vector> records;
  result.z = search::scan(
      {low, high, kDecade, low / kWidest, high * kWidest, kDecade}, [&](const Vector& z) -> Matrix {
        const bool widening = !records.empty();
        if (!result.report.converged) return {};
        const Matrix table = path.tabulate(z, law, interpolate && !widening);
        if (widening && !(path.report().converged && path.report().warnings.empty())) return {};
        result.report = path.report();
        for (Index k = 0; k < z.size(); ++k) records[z[k]] = table.col(k);
        return table.row(kTestMse).transpose();
      });
  Matrix table(records.begin()->second.size(), result.z.size());
  for (Index k = 0; k < table.cols(); ++k) table.col(k) = records[result.z[k]];
  return table;
}

// Columns of `length` numbers in a block of the table's rows, as the rows of a matrix.
Matrix unstack(const Matrix& block, Index length) {
  return Eigen::Map<const Matrix>(block.data(), length, block.size() / length).transpose();
}

}  // namespace

RidgeTheory ridge_theory(const Mixture& mixture, const Vector& z,
                         const RidgeTheoryOptions& options) {
  RidgeTheory result;
  if (z.size() > 0) require_positive("z", z);
  const ScoreLaw law(mixture, options);
  DeltaPath path = make_path(mixture, law, options);
  Matrix table;
  if (z.size() > 0) {
    table = path.tabulate(z, law, options.interpolate);
    result.z = z;
    result.report = path.report();
  } else {
    table = tabulate_default_grid(mixture, path, law, options.interpolate, result);
  }

  const Index k = mixture.classes(), d = law.targets().cols();
  result.targets = law.targets();
  result.test_mse = table.row(kTestMse);
  result.train_mse = table.row(kTrainMse);
  result.dof = table.row(kFreedom);
  result.delta = table.middleRows(kScalars, k).transpose();
  result.score_mean = unstack(table.middleRows(kScalars + k, k * d), d);
  result.score_cov = unstack(table.bottomRows(k * d * d), d);
  if (result.report.converged && !table.allFinite()) {
    result.report.converged = false;
    result.report.message = "the scores overflow double precision: rescale the mixture or targets";
  }
  theory::require_enough_samples(mixture, result.dof.maxCoeff());
  return result;
}

BestRidge best_ridge(const Mixture& mixture, const Vector& z, const Vector& test_mse,
                     const RidgeTheoryOptions& options) {
  require_positive("z", z);
  require(test_mse.size() == z.size(), "test_mse must have one value for each of the ", z.size(),
          " values of z, but has ", test_mse.size());
  require_finite("test_mse", test_mse);
  constexpr double kTolerance = 1e-4;  // In ln z.
  const ScoreLaw law(mixture, options);
  DeltaPath path = make_path(mixture, law, options);
  const auto mse = [&](double at) { return law(path.solve(at))[0](kTestMse); };
  const search::Minimum best = search::refine(search::curve_of(z, test_mse), mse, kTolerance);
  return {best.z, best.value, best.edge, path.report()};
}

}  // namespace rmtfast
