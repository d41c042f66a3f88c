#include "forecast/pilot.hpp"

#include <cmath>

#include "base/checks.hpp"
#include "data/squares.hpp"
#include "linalg/blas.hpp"
#include "linalg/lapack.hpp"
#include "linalg/tridiagonal_eigen.hpp"
#include "linalg/workspace.hpp"
#include "simd/dispatch.hpp"
#include "solvers/ridge/curve.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

constexpr Index kMostScoreColumns = 128;

constexpr Index kPilotPanelRows = 512;

// The share of a kernel's trace below which an eigenvalue is rounding.
constexpr double kKernelResolution = 1e-13;

// Of the ascending values that are not 0.
Interval range_of(const Vector& values) {
  const Index rank = (values.array() > 0).count();
  return rank ? Interval{values[values.size() - rank], values.maxCoeff()} : Interval{1, 1};
}

bool from_gram(const Reduction& r) { return r.method <= Method::double_gram; }

// The eigenvalues of T, with those that rounding cannot tell from 0 set to 0.
Vector decompose(const Reduction& r, Matrix& vectors) {
  require_memory(32.0 * r.order() * r.order(),
                 join("a forecast with its ", r.order(), " x ", r.order(), " eigenvectors"));
  Vector values = tridiagonal_eigen(r.T, vectors);
  for (double& value : values) value = value > std::max(r.resolution(), kLeastSquare) ? value : 0;
  return values;
}

// Whether the Gram matrix has lost digits at scales that bear on the targets. More rows move the
// best z down, so those include some decades below the pilot's own.
bool needs_svd(const RidgeSystem& system, const Vector& values) {
  constexpr double kFewDigits = 1e-10, kReachOfMoreRows = 1e-3;
  const double coarse = kFewDigits * values.maxCoeff();
  return from_gram(*system.reduction) && (values.array() > 0 && values.array() < coarse).any() &&
         kReachOfMoreRows * scouted_z(system) < coarse;
}

}  // namespace

Pilot::Pilot(const Ridge& ridge)
    : set_(std::make_shared<Ridge>(ridge), &ridge.state().solver.set()) {
  const RidgeSolver& solver = ridge.state().solver;
  require(set().weights.size() == 0 && ridge.state().held_out.folds.are_single_rows(),
          "a forecast needs independent rows of equal weight, but the pilot has ",
          set().weights.size() ? "weights" : "groups");
  require(rows() >= 3, "X must have at least 3 rows for a forecast, but has ", rows());
  require(set().kernel_columns.size() == 0 && set().penalty_factors.size() == 0,
          "a forecast needs features under one penalty, but the pilot has a kernel or factors");
  if (const auto kept = kept_leverages(ridge); kept && suits_centred_rows(*kept)) {
    const Tridiagonal& T = kept->system->reduction->T;
    adopt_system(kept->system, tridiagonal_eigenvalues(T.diagonal, T.off_diagonal));
    basis_ = centred_rows_basis(set_, kept, unit_);
    return;
  }
  require_tridiagonal_eigenvectors(set().order());
  const SharedSystem first = solver.system();
  if (first->reduction->method == Method::single_gram || first->reduction->cancelled > 0) {
    solver.improve(*first);
  }
  SharedSystem system = survey(solver);
  Matrix vectors;
  Vector values = decompose(*system->reduction, vectors);
  if (needs_svd(*system, values)) {
    system = solver.improve(*system);
    values = decompose(*system->reduction, vectors);
  }
  adopt_system(std::move(system), values);
  adopt_eigenvectors(vectors);
}

Pilot::Pilot(Matrix K, TrainingSet given)
    : set_(std::make_shared<TrainingSet>(std::move(given))), form_{0, 0, 1, 0} {
  const Index n = rows(), order = n - set().intercept;
  require(n >= 3, "X must have at least 3 rows for a forecast, but has ", n);
  K /= n;
  const double trace = K.trace();
  Matrix Y = set().Y;
  if (set().intercept) {
    // Centre K, and give the constant vector a negative eigenvalue, so that it comes first.
    mirror_lower(K);
    const Vector means = K.colwise().mean();
    const double shift = means.mean() - (trace > 0 ? trace : 1) / n;
    for (Index j = 0; j < n; ++j) K.col(j).array() += shift - means[j] - means.array();
    Y.rowwise() -= set().Y.colwise().mean();
  }
  eigenvalues_ = symmetric_eigen(K, true).tail(order);
  const double resolution = std::max(kKernelResolution * trace, kLeastSquare);
  for (double& value : eigenvalues_) value = value > resolution ? value : 0;
  spectrum_ = range_of(eigenvalues_);
  Matrix U = K.rightCols(order);
  if (const double spread = Y.stableNorm() / std::sqrt(n); spread > 0) unit_ = spread;
  Y /= unit_;
  targets_ = product(U.transpose(), Y);
  basis_ = dual_eigenbasis(eigenvalues_, std::move(U), targets_);
}

void Pilot::adopt_system(SharedSystem system, const Vector& values) {
  system_ = std::move(system);
  form_ = system_->reduction->hat_form();
  spectrum_ = range_of(values);
  if (system_->rhs.variance() > 0) unit_ = std::sqrt(system_->rhs.variance());
  // The primal drops the empty directions, in which H is 0, and adds the intercept's.
  const Index kept = primal() ? (values.array() > 0).count() : values.size();
  eigenvalues_.setZero(kept + primal());
  eigenvalues_.head(kept) = values.tail(kept);
}

void Pilot::adopt_eigenvectors(const Matrix& vectors) {
  const Reduction& r = *system_->reduction;
  const RightHandSide& rhs = system_->rhs;
  const Index n = rows(), width = directions(), kept = width - primal();
  const MatrixRef V = MatrixRef(vectors).middleCols(vectors.cols() - kept, kept);
  targets_.setZero(width, rhs.outputs());
  Matrix rotated = Matrix::Zero(r.basis.rows(), width);
  for_each_panel(kept, r.order(), [&](Index first, Index count) {
    const MatrixRef part = V.middleCols(first, count);
    gemm(1, r.basis, part, 0, View<double>(rotated).middleCols(first, count));
    gemm(std::sqrt(n) / unit_, part.transpose(), rhs.rotated, 0,
         View<double>(targets_).middleRows(first, count));
  });
  if (!primal()) {
    basis_ = dual_eigenbasis(eigenvalues_, std::move(rotated), targets_);
    return;
  }
  for (Index j = 0; j < kept; ++j) {
    const double root = std::sqrt(eigenvalues_[j]);
    rotated.col(j) /= root * std::sqrt(n);
    targets_.row(j) /= root;
  }
  basis_ = primal_eigenbasis(set_, system_, eigenvalues_, std::move(rotated), targets_);
}

PilotTraces Pilot::traces(double z) const {
  const Index count = directions() - primal();
  const double n = rows(), unreached = n - set().intercept - count;
  double first = unreached, second = unreached, fourth = unreached;  // tr M, tr M², tr M⁴
  for (Index j = 0; j < count; ++j) {
    const double m = z / (eigenvalues_[j] + z), square = m * m;
    first += m, second += square, fourth += square * square;
  }
  // The population's tr C(C + κ)⁻¹ and tr C²(C + κ)⁻², which agree only as κ = z(1 + δ) → 0.
  const double dof = n - first, dof_of_square = n - first * first / second;
  return {dof / first, n * (fourth / second) / second,
          z < spectrum_.lower && dof - dof_of_square <= 0.02 * dof + 1e-9};
}

Stripes Pilot::stripes(Index columns) const {
  const double width = directions(), products = columns + kMostScoreColumns;
  return {rows(), {width * products, width + products, width * columns, kPilotPanelRows}};
}

void Pilot::sweep(const char* stage, const Vector& z, const Visit& visit,
                  std::optional<Stripes> stripes) const {
  if (!stripes) stripes = Stripes(rows(), {0, 0, 0, kPilotPanelRows}, 1);
  const auto make_fits = basis_->prepare(z);
  Progress progress(stage, rows());
  std::vector<std::unique_ptr<PanelFits>> fits(stripes->count());
  const auto visit_rows = [&](Index stripe, Index first, Index count) {
    if (!fits[stripe]) fits[stripe] = make_fits();
    visit_panel(*fits[stripe], stripe, first, count, z.size(), visit);
  };
  stripes->for_each_panel(visit_rows, &progress);
}

void Pilot::visit_panel(PanelFits& panel, Index stripe, Index first, Index count, Index z_count,
                        const Visit& visit) const {
  const Index d = set().Y.cols(), batch = std::clamp<Index>(kMostScoreColumns / d, 1, z_count);
  const double constant = form_.constant;
  const double least_slack = std::max(form_.least_slack, 1e-100);  // It is squared.
  const MatrixRef U = panel.load(first, count);
  Matrix base = Matrix::Zero(count, d), diagonals(count, 2 * batch), fits(count, d * batch);
  for (Index c = 0; c < d && primal(); ++c) {
    const Mean& mean = system_->rhs.mean;
    base.col(c) =
        (set().Y.col(c).segment(first, count).array() - mean.value[c] - mean.remainder[c]) / unit_;
  }
  Vector slacks(count), inverses(count);
  for (Index start = 0; start < z_count; start += batch) {
    const Index m = std::min(batch, z_count - start);
    panel.evaluate(start, View<double>(diagonals).middleCols(0, 2 * m),
                   View<double>(fits).middleCols(0, d * m));
    for (Index k = 0; k < m; ++k) {
      double *diagonal = &diagonals(0, 2 * k), *gamma = &diagonals(0, 2 * k + 1);
      double *slack = slacks.data(), *inverse = inverses.data(), *e = &fits(0, k * d);
      simd::run([=, y = base.data()] {
#pragma omp simd
        for (Index i = 0; i < count; ++i) {
          const double left = constant - diagonal[i], others = gamma[i] - diagonal[i] * diagonal[i];
          slack[i] = left > least_slack ? left : least_slack;
          inverse[i] = 1 / slack[i];
          gamma[i] = (others > 0 ? others : 0) * inverse[i] * inverse[i];
        }
        for (Index column = 0; column < count * d; column += count) {
#pragma omp simd
          for (Index i = 0; i < count; ++i)
            e[column + i] = (y[column + i] - e[column + i]) * inverse[i];
        }
      });
      visit({first, start + k, U, MatrixRef(fits).middleCols(k * d, d), diagonal, slack, gamma,
             stripe});
    }
    checkpoint();
  }
}

}  // namespace rmtfast::sample
