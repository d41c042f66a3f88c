#include "sample/forecast/pilot.hpp"

#include <cmath>

#include "base/checks.hpp"
#include "data/squares.hpp"
#include "linalg/blas.hpp"
#include "linalg/lapack.hpp"
#include "linalg/tridiagonal_eigen.hpp"
#include "linalg/workspace.hpp"
#include "sample/ridge/curve.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

constexpr double kMostKeptCoordinates = 0x1p23;
constexpr Index kMostScoreColumns = 512;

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

// Whether the Gram matrix has lost digits that a forecast, which looks at all scales, needs.
bool needs_svd(const Reduction& r, const Vector& values) {
  return from_gram(r) && (values.array() > 0 && values.array() < 1e-10 * values.maxCoeff()).any();
}

}  // namespace

Pilot::Pilot(const Ridge& ridge)
    : set_(std::make_shared<Ridge>(ridge), &ridge.state().solver.set()) {
  const RidgeSolver& solver = ridge.state().solver;
  require(set().weights.size() == 0 && ridge.state().groups.count() == 0,
          "a forecast needs independent rows of equal weight, but the pilot has ",
          set().weights.size() ? "weights" : "groups");
  require(rows() >= 3, "X must have at least 3 rows for a forecast, but has ", rows());
  require(set().kernel_columns.size() == 0 && set().penalty_factors.size() == 0,
          "a forecast needs features under one penalty, but the pilot has a kernel or factors");
  require_tridiagonal_eigenvectors(set().order());
  const SharedSystem first = solver.system();
  if (first->reduction->method == Method::single_gram || first->reduction->cancelled > 0) {
    solver.improve(*first);
  }
  system_ = survey(solver);
  Matrix vectors;
  Vector values = decompose(*system_->reduction, vectors);
  if (needs_svd(*system_->reduction, values)) {
    system_ = solver.improve(*system_);
    values = decompose(*system_->reduction, vectors);
  }
  form_ = system_->reduction->hat_form();
  adopt(std::move(values), vectors);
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
  coordinates_ = K.rightCols(order);
  if (const double spread = Y.stableNorm() / std::sqrt(n); spread > 0) unit_ = spread;
  Y /= unit_;
  targets_ = product(coordinates_.transpose(), Y);
}

void Pilot::adopt(Vector values, const Matrix& vectors) {
  const Reduction& r = *system_->reduction;
  const RightHandSide& rhs = system_->rhs;
  const Index n = rows(), rank = (values.array() > 0).count();
  spectrum_ = range_of(values);
  if (rhs.variance() > 0) unit_ = std::sqrt(rhs.variance());

  // The primal drops the empty directions, in which H is 0, and adds the intercept's.
  const Index kept = primal() ? rank : values.size(), width = kept + primal();
  const MatrixRef V = MatrixRef(vectors).middleCols(values.size() - kept, kept);
  eigenvalues_.setZero(width);
  eigenvalues_.head(kept) = values.tail(kept);
  targets_.setZero(width, rhs.outputs());
  Matrix rotated = Matrix::Zero(r.basis.rows(), width);
  for_each_panel(kept, r.order(), [&](Index first, Index count) {
    const MatrixRef part = V.middleCols(first, count);
    gemm(1, r.basis, part, 0, View<double>(rotated).middleCols(first, count));
    gemm(std::sqrt(n) / unit_, part.transpose(), rhs.rotated, 0,
         View<double>(targets_).middleRows(first, count));
  });
  if (!primal()) {
    coordinates_ = std::move(rotated);
    return;
  }
  for (Index j = 0; j < kept; ++j) {
    const double root = std::sqrt(eigenvalues_[j]);
    rotated.col(j) /= root * std::sqrt(n);
    targets_.row(j) /= root;
  }
  basis_ = std::move(rotated);
  if (1.0 * n * width > kMostKeptCoordinates) return;
  coordinates_.resize(n, width);
  for_each_panel(n, basis_.rows(), [&](Index first, Index count) {
    rotate(first, View<double>(coordinates_).middleRows(first, count));
  });
}

void Pilot::rotate(Index first, View<double> U) const {
  const Data& X = set().X;
  Panel<double> panel;
  const View<double> block = panel.shape(U.rows(), X.cols(), X.source().layout().row_major);
  system_->reduction->read_centred(X, {first}, 0, block);
  gemm(1, block, basis_, 0, U);
  std::fill_n(&U(0, U.cols() - 1), U.rows(), set().intercept / std::sqrt(rows()));
}

Vector Pilot::kernel(double z) const {
  const auto lambda = eigenvalues_.array();
  if (!primal()) return -z / (lambda + z);
  Vector k = lambda / (lambda + z);
  k[k.size() - 1] = set().intercept;
  return k;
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

void Pilot::sweep(const char* stage, const Vector& z,
                  const std::function<void(const PilotPanel&)>& visit) const {
  const Index d = targets_.cols(), width = directions();
  const Index batch = std::max<Index>(1, kMostScoreColumns / d);
  const double least_slack = std::max(form_.least_slack, 1e-100);  // It is squared.
  Progress progress(stage, rows() * z.size());
  Panel<double> rotated, squared, scored;
  for_each_panel(rows(), 2 * width + batch * d, [&](Index first, Index count) {
    const bool kept = coordinates_.size() > 0;
    if (!kept) rotate(first, rotated.shape(count, width));
    const MatrixRef U = kept ? MatrixRef(coordinates_).middleRows(first, count)
                             : MatrixRef(rotated.shape(count, width));
    const View<double> squares = squared.shape(count, width);
    for (Index j = 0; j < width; ++j)
      for (Index i = 0; i < count; ++i) squares(i, j) = U(i, j) * U(i, j);
    Matrix base = Matrix::Zero(count, d);
    for (Index c = 0; c < d && primal(); ++c) {
      const Mean& mean = system_->rhs.mean;
      for (Index i = 0; i < count; ++i)
        base(i, c) = (set().Y(first + i, c) - mean.value[c] - mean.remainder[c]) / unit_;
    }

    Vector slack(count);
    for (Index start = 0; start < z.size(); start += batch) {
      const Index m = std::min(batch, z.size() - start);
      Matrix powers(width, 2 * m), solutions(width, d * m);
      for (Index k = 0; k < m; ++k) {
        powers.col(2 * k) = kernel(z[start + k]);
        powers.col(2 * k + 1) = powers.col(2 * k).cwiseAbs2();
        solutions.middleCols(k * d, d) = powers.col(2 * k).asDiagonal() * targets_;
      }
      Matrix diagonals = product(squares, powers);
      const View<double> fits = scored.shape(count, d * m);
      gemm(1, U, solutions, 0, fits);
      for (Index k = 0; k < m; ++k) {
        double *diagonal = &diagonals(0, 2 * k), *gamma = &diagonals(0, 2 * k + 1);
        for (Index i = 0; i < count; ++i) {
          slack[i] = std::max(form_.constant - diagonal[i], least_slack);
          gamma[i] = std::max(0.0, gamma[i] - diagonal[i] * diagonal[i]) / (slack[i] * slack[i]);
        }
        const View<double> e = fits.middleCols(k * d, d);
        for (Index c = 0; c < d; ++c)
          for (Index i = 0; i < count; ++i) e(i, c) = (base(i, c) - e(i, c)) / slack[i];
        visit({first, start + k, U, e, diagonal, slack.data(), gamma});
        progress.advance(count);
      }
    }
  });
}

}  // namespace rmtfast::sample
