#include "sample/ridge/reduction.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/checks.hpp"
#include "data/design.hpp"
#include "linalg/lapack.hpp"
#include "data/underflow.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

// v such that I − vvᵀ takes √w to a multiple of the first axis.
Vector constant_reflector(const Vector& weights, Index n) {
  Vector v = weights.size() ? weights.cwiseSqrt().eval() : Vector::Ones(n);
  v.normalize();
  v[0] += 1;
  return v / std::sqrt(v[0]);
}

// W = (I − vvᵀ)W
template <class T>
void reflect(const Vector& v, View<T> W) {
  const VectorOf<T> direction = v.cast<T>();
  gemm<T>(-1, direction, product<T>(direction.transpose(), W), 1, W);
}

// Reduces the Gram matrix, less its first row and column after the reflection by a non-empty v.
template <class T>
Tridiagonal reduce_gram(const Scatter& sums, const Vector& v, MatrixOf<T>& basis) {
  const Index size = sums.gram.rows(), skip = v.size() > 0, order = size - skip;
  Vector u;  // (I − vvᵀ)G(I − vvᵀ) = G − uvᵀ − vuᵀ
  if (skip) {
    u.resize(size);
    symm(1, sums.gram, v, 0, u);
    u -= u.dot(v) / 2 * v;
  }
  Panel<T> storage;
  const View<T> work = storage.shape(order, order);
  const double scale = 1 / sums.weight;
  for (Index j = skip; j < size; ++j) {
    T* column = &work(0, j - skip);
    for (Index i = j; i < size; ++i) {
      const double correction = skip ? u[i] * v[j] + v[i] * u[j] : 0;
      column[i - skip] = static_cast<T>(scale * (sums.gram(i, j) - correction));
    }
  }
  basis.resize(size, order);
  Tridiagonal reduced = reduce_to_tridiagonal<T>(work, View<T>(basis).middleRows(skip, order));
  if (skip) {
    basis.row(0).setZero();
    reflect<T>(v, basis);
  }
  return reduced;
}

void factorise(Reduction& r, const Vector& reflector) {
  const Scatter& sums = *r.sums;
  r.T = r.method == Method::single_gram ? reduce_gram(sums, reflector, r.single_basis)
                                        : reduce_gram(sums, reflector, r.basis);
  r.spectrum = eigenvalue_range(r.T);
  r.rhs = r.to_basis(sums.cross) / (r.dual ? std::sqrt(sums.weight) : sums.weight);
}

bool may_use_floats(const RidgeProblem& problem) {
  if (!gains_from_floats(problem.X)) return false;
  if (problem.weights.size() && !suits_floats(problem.weights.minCoeff())) return false;
  for (Index c = 0; c < problem.Y.cols(); ++c) {
    const double low = problem.Y.col(c).minCoeff(), high = problem.Y.col(c).maxCoeff();
    const double size = problem.intercept ? high - low : std::max(-low, high);
    if (size > 0 && !suits_floats(size)) return false;
  }
  return true;
}

Matrix times(const Reduction& r, bool transposed, MatrixRef B) {
  if (r.method != Method::single_gram) {
    return product(transposed ? MatrixRef(r.basis).transpose() : MatrixRef(r.basis), B);
  }
  const View<const float> W(r.single_basis);
  Matrix scaled = B.eigen();
  const Vector scales = scaled.cwiseAbs().colwise().maxCoeff().transpose().cwiseMax(1e-300);
  const MatrixOf<float> single = (scaled * scales.cwiseInverse().asDiagonal()).cast<float>();
  return product<float>(transposed ? W.transpose() : W, single).cast<double>() *
         scales.asDiagonal();
}

}  // namespace

RidgeProblem RidgeProblem::select_rows(const IndexVector& rows) const {
  RidgeProblem part{X.select_rows(rows), Matrix(rows.size(), Y.cols()),
                    Vector(weights.size() ? rows.size() : 0), intercept};
  for (Index c = 0; c < Y.cols(); ++c)
    for (Index i = 0; i < rows.size(); ++i) part.Y(i, c) = Y(rows[i], c);
  for (Index i = 0; i < part.weights.size(); ++i) part.weights[i] = weights[rows[i]];
  return part;
}

Matrix Reduction::from_basis(MatrixRef B) const { return times(*this, false, B); }
Matrix Reduction::to_basis(MatrixRef B) const { return times(*this, true, B); }

template <class Real>
void Reduction::read_centred(const Data& X, Rows rows, Index col, View<Real> out) const {
  X.source().read(rows, col, out);
  if (!intercept) return;
  shift_and_scale(out, sums->x_mean.value.data() + col, nullptr);
  const double left = sums->x_mean.remainder.segment(col, out.cols()).squaredNorm();
  const double resolved = method == Method::orthogonal ? 0 : 1e-28 * spectrum.upper;
  if (left > resolved) shift_and_scale(out, sums->x_mean.remainder.data() + col, nullptr);
}
template void Reduction::read_centred(const Data&, Rows, Index, View<float>) const;
template void Reduction::read_centred(const Data&, Rows, Index, View<double>) const;

// First-order bounds under a backward error of ε‖T‖, or of ε‖A‖ for the SVD. They use
// ‖Qx_i‖²ω_i ≤ (1 − h_i)/z, which keeps them small for a row of high leverage at a moderate z.
double Reduction::rounding(double z, double slack) const {
  if (method == Method::single_gram && (z > 1e12 * spectrum.upper || z < 1e-12 * spectrum.upper)) {
    return std::numeric_limits<double>::infinity();  // Products would leave the range of floats.
  }
  const double root = std::sqrt(condition(z)),
               loss = method == Method::orthogonal ? root : root * root;
  const double damping = z / (spectrum.lower + z);
  slack = std::clamp(slack, 1e-300, 1.0);  // A pivot lost in rounding can take it far above 1.
  if (dual) return epsilon() * loss * std::sqrt(weight_ratio * std::max(1.0, damping / slack));
  return epsilon() * (loss * std::min(1 / slack, 1 / std::sqrt(damping * slack)) + root / slack);
}

Vector Reduction::rounding(const Vector& z, const Vector& slack) const {
  Vector estimates(z.size());
  for (Index k = 0; k < z.size(); ++k) estimates[k] = rounding(z[k], slack[k]);
  return estimates;
}

Reduction reduce_columns(std::shared_ptr<const Scatter> sums, Method method, bool intercept) {
  Reduction r;
  r.method = method, r.intercept = intercept, r.sums = std::move(sums);
  factorise(r, {});
  return r;
}

Reduction reduce_rows(std::shared_ptr<const Scatter> sums, Method method, bool intercept,
                      const Vector& weights) {
  Reduction r;
  r.method = method, r.dual = true, r.intercept = intercept, r.sums = std::move(sums);
  if (weights.size()) r.weight_ratio = weights.maxCoeff() / weights.minCoeff();
  factorise(r, intercept ? constant_reflector(weights, r.sums->count) : Vector());
  return r;
}

void require_workspace(const RidgeProblem& problem, bool single) {
  const Index order = problem.dual() ? problem.rows() : problem.X.cols();
  require_memory((single ? 16.0 : 24.0) * order * order,
                 join("a ridge path with its ", order, " x ", order, " Gram matrix"));
}

Reduction reduce(const RidgeProblem& problem, Method method) {
  const bool dual = problem.dual(), intercept = problem.intercept;
  const bool single = method == Method::single_gram && may_use_floats(problem);
  const Index order = dual ? problem.rows() : problem.X.cols();
  require_workspace(problem, single);
  const auto gather = dual ? (single ? row_scatter<float> : row_scatter<double>)
                           : (single ? column_scatter<float> : column_scatter<double>);
  auto sums = std::make_shared<Scatter>(gather(problem.X, problem.Y, problem.weights, intercept));
  if (single && !suits_floats(sums->gram.trace() / sums->weight / order)) {
    sums.reset();
    return reduce(problem, Method::double_gram);
  }
  require_no_underflow("X", problem.X, intercept, sums->gram.trace() / sums->weight);
  require_no_underflow("Y", MatrixRef(problem.Y), intercept, sums->squares.sum() / sums->weight);
  method = single ? Method::single_gram : Method::double_gram;
  return dual ? reduce_rows(std::move(sums), method, intercept, problem.weights)
              : reduce_columns(std::move(sums), method, intercept);
}

Reduction reduce_by_svd(const RidgeProblem& problem, const Reduction& rough) {
  const Index n = problem.rows(), p = problem.X.cols(), d = problem.Y.cols();
  const Index size = rough.dual ? n : p + d, extent = rough.dual ? p : n;
  require_memory(80.0 * size * size, join("an SVD of order ", size, " (a larger z avoids it)"));
  Reduction r;
  r.method = Method::orthogonal, r.dual = rough.dual, r.intercept = rough.intercept;
  r.sums = rough.sums, r.spectrum = rough.spectrum, r.weight_ratio = rough.weight_ratio;
  Vector roots(n);
  for (Index i = 0; i < n; ++i) roots[i] = std::sqrt(problem.weight(i) / r.sums->weight);

  // The triangular factor of Aᵀ, or of [A B].
  Matrix R = Matrix::Zero(size, size);
  Panel<double> panel;
  Progress progress("QR factorisation", extent);
  for_each_panel(extent, size, [&](Index first, Index count) {
    const View<double> block = panel.shape(count, size);
    if (r.dual) {
      r.read_centred(problem.X, {0}, first, block.transpose());
      shift_and_scale(block.transpose(), nullptr, roots.data());
    } else {
      r.read_centred(problem.X, {first}, 0, block.middleCols(0, p));
      const View<double> B = block.middleCols(p, d);
      copy<double, double>(problem.Y.middleRows(first, count), B);
      shift_and_scale(B, r.sums->y_mean.value.data(), nullptr);
      shift_and_scale(B, r.sums->y_mean.remainder.data(), nullptr);
      shift_and_scale(block, nullptr, roots.data() + first);
    }
    append_rows_to_qr(R, block);
    progress.advance(count);
  });

  const Index order = rough.order();
  const bool reflected = r.dual && r.intercept;
  const Vector v = reflected ? constant_reflector(problem.weights, n) : Vector();
  if (reflected) reflect<double>(v, R.transpose());
  const Svd factors = svd(r.dual ? R.rightCols(order).eval() : R.topLeftCorner(p, p).eval());
  r.T = {factors.values.cwiseAbs2(), Vector::Zero(order - 1)};
  r.spectrum = {r.T.diagonal[order - 1], r.T.diagonal[0]};
  r.basis.setZero(order + reflected, order);
  copy<double, double>(factors.Vt.transpose(), r.basis.bottomRows(order));
  if (reflected) reflect<double>(v, r.basis);
  if (r.dual) {
    r.rhs = r.to_basis(r.sums->cross) / std::sqrt(r.sums->weight);
  } else {
    r.rhs = factors.values.asDiagonal() * product(factors.U.transpose(), R.topRightCorner(p, d));
  }
  return r;
}

}  // namespace rmtfast::sample
