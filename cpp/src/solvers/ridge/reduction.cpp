#include "solvers/ridge/reduction.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/checks.hpp"
#include "data/float_check.hpp"
#include "data/squares.hpp"
#include "linalg/by_tasks.hpp"
#include "linalg/lapack.hpp"
#include "linalg/symmetric_product.hpp"
#include "linalg/workspace.hpp"
#include "solvers/ridge/dual.hpp"
#include "solvers/ridge/penalty_factors.hpp"
#include "solvers/ridge/primal.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

// Reduces the Gram matrix, less a leading row and column for each reflector in V.
template <class T>
Tridiagonal reduce_gram(const Matrix& gram, double scale, const Matrix& V, MatrixOf<T>& basis) {
  const Index size = gram.rows(), skip = V.cols(), order = size - skip;
  Matrix U(size, skip);  // After the reflections, G is G − UVᵀ − VUᵀ.
  for (Index k = 0; k < skip; ++k) U.col(k) = symmetric_product(gram, V.col(k));
  for (Index k = 0; k < skip; ++k) {
    for (Index l = 0; l < k; ++l) {
      const double along_v = V.col(l).dot(V.col(k)), along_u = U.col(l).dot(V.col(k));
      U.col(k) -= along_v * U.col(l) + along_u * V.col(l);
    }
    U.col(k) -= U.col(k).dot(V.col(k)) / 2 * V.col(k);
  }
  Panel<T> storage;
  const View<T> work = storage.shape(order, order);
  const auto fill_column = [&](Index j, Vector& column) {
    const Index below = size - j;
    column.head(below) = gram.col(j).tail(below);
    for (Index k = 0; k < skip; ++k)
      column.head(below) -= U.col(k).tail(below) * V(j, k) + V.col(k).tail(below) * U(j, k);
    T* out = &work(j - skip, j - skip);
    for (Index i = 0; i < below; ++i) out[i] = static_cast<T>(scale * column[i]);
  };
  parallel_for(order, 256, [&](Index begin, Index end) {
    Vector column(size);
    for (Index j = begin; j < end; ++j) fill_column(skip + j, column);
  });
  basis = large_matrix<T>(size, order);
  Tridiagonal reduced = reduce_to_tridiagonal<T>(work, View<T>(basis).middleRows(skip, order));
  basis.topRows(skip).setZero();
  for (Index k = skip - 1; k >= 0; --k) {
    const VectorOf<T> v = V.col(k).cast<T>();
    gemm_by_tasks<T>(-1, v, product_by_tasks<T>(v.transpose(), basis), 1, basis);
  }
  return reduced;
}

Matrix times(const Reduction& r, bool transposed, MatrixRef B) {
  if (r.method != Method::single_gram) {
    return product_by_tasks<double>(
        transposed ? MatrixRef(r.basis).transpose() : MatrixRef(r.basis), B);
  }
  const View<const float> W(r.single_basis);
  Matrix scaled = B.eigen();
  const Vector scales = scaled.cwiseAbs().colwise().maxCoeff().transpose().cwiseMax(1e-300);
  const MatrixOf<float> single = (scaled * scales.cwiseInverse().asDiagonal()).cast<float>();
  return product_by_tasks<float>(transposed ? W.transpose() : W, single).cast<double>() *
         scales.asDiagonal();
}

}  // namespace

bool may_use_floats(const TrainingSet& set) {
  if (!gains_from_floats(set.X) || set.kernel_columns.size()) return false;
  if (set.weights.size() && !suits_floats(set.weights.minCoeff())) return false;
  for (Index c = 0; c < set.Y.cols(); ++c) {
    const double low = set.Y.col(c).minCoeff(), high = set.Y.col(c).maxCoeff();
    const double size = set.intercept ? high - low : std::max(-low, high);
    if (size > 0 && !suits_floats(size)) return false;
  }
  return true;
}

RightHandSide centred_targets(const TrainingSet& set) {
  const Vector roots = set.weights.cwiseSqrt();
  Matrix B = set.Y;
  const Mean mean =
      centre_and_weigh<double>(B, roots.size() ? roots.data() : nullptr, set.intercept);
  const Vector squares = B.colwise().squaredNorm();
  require_finite_squares("Y", MatrixRef(set.Y), squares.sum());
  B /= std::sqrt(set.total_weight());
  return {mean, squares / set.total_weight(), 0, std::move(B)};
}

Matrix centred_points(const Reduction& r, const Data& X_new) {
  Matrix points(X_new.cols(), X_new.rows());
  r.read_centred<double>(X_new, {0}, 0, points.transpose());
  return points;
}

void Reduction::tridiagonalise(const Matrix& gram, const Matrix& reflectors) {
  T = method == Method::single_gram ? reduce_gram(gram, 1 / weight, reflectors, single_basis)
                                    : reduce_gram(gram, 1 / weight, reflectors, basis);
  spectrum = eigenvalue_range(T);
}

void Reduction::adopt_svd(const Vector& values, MatrixRef Vt) {
  const Index size = values.size();
  method = Method::orthogonal;
  T = {values.cwiseAbs2(), Vector::Zero(size - 1)};
  spectrum = {T.diagonal[size - 1], T.diagonal[0]};
  basis.resize(size, size);
  copy<double, double>(Vt.transpose(), basis);
}

Solved Reduction::solve(const TrainingSet* set, const RightHandSide& rhs,
                        const Shifts& shifts) const {
  const Vector& z = shifts.z;
  const Index span = shifts.span, d = rhs.outputs();
  Matrix x(order(), z.size() * span);
  if (span == d) {
    x = ShiftedFactors(T, z).solve(rhs.rotated);
  } else {
    for (Index c = 0; c < d; ++c)
      x.col(c) = ShiftedFactors(T, z.segment(c, 1)).solve(rhs.rotated.col(c));
  }
  Solved solved{coefficients(set, x), Vector(z.size())};
  for (Index k = 0; k < z.size(); ++k) {
    // After an SVD, the condition number enters whole only through the residual.
    double share = 1;
    if (loss(z[k]) < condition(z[k])) {
      const Index first = k * span % d;
      const RightHandSide part{
          {}, rhs.variances.segment(first, span), 0, rhs.rotated.middleCols(first, span)};
      const double fitted =
          std::sqrt(spectrum.upper) * solved.values.middleCols(k * span, span).norm();
      const double residual =
          std::sqrt(rhs.from_product ? part.variance()
                                     : training_mse(part, z[k], x.middleCols(k * span, span)));
      if (residual < fitted) share = residual / fitted;
    }
    solved.rounding[k] = std::max(rounding(z[k]), epsilon() * condition(z[k]) * share);
  }
  return solved;
}

Matrix Reduction::from_basis(MatrixRef B) const { return times(*this, false, B); }
Matrix Reduction::to_basis(MatrixRef B) const { return times(*this, true, B); }

Matrix Reduction::resolve(double z, MatrixRef B) const {
  return from_basis(ShiftedFactors(T, Vector::Constant(1, z)).solve(to_basis(B)));
}

template <class Real>
void Reduction::read_centred(const Data& X, Rows rows, Index col, View<Real> out) const {
  X.source().read(rows, col, out);
  if (!intercept) return;
  shift_and_scale(out, x_mean.value.data() + col, nullptr);
  const double left = x_mean.remainder.segment(col, out.cols()).squaredNorm();
  const double resolved = method == Method::orthogonal ? 0 : 1e-28 * spectrum.upper;
  if (left > resolved) shift_and_scale(out, x_mean.remainder.data() + col, nullptr);
}
template void Reduction::read_centred(const Data&, Rows, Index, View<float>) const;
template void Reduction::read_centred(const Data&, Rows, Index, View<double>) const;

Matrix Reduction::centred_product(const Data& X, MatrixRef B) const {
  if (!intercept) return multiply(Design{X}, B);
  Matrix result = multiply(Design{X, x_mean.value}, B);
  result.rowwise() -= product(x_mean.remainder.transpose(), B).row(0);
  return result;
}

double Reduction::top() const { return spectrum.upper > kLeastSquare ? spectrum.upper : 1; }

double Reduction::loss(double z) const {
  return method == Method::orthogonal ? std::sqrt(condition(z)) : condition(z);
}

// First-order bounds under a backward error of ε‖T‖, or of ε‖A‖ for the SVD. They use
// ‖Qx_i‖²ω_i ≤ (1 − h_i)/z, which keeps them small for a row of high leverage at a moderate z.
double Reduction::rounding(double z, double slack) const {
  if (method == Method::single_gram && (z > 1e12 * spectrum.upper || z < 1e-12 * spectrum.upper)) {
    return std::numeric_limits<double>::infinity();  // Products would leave the range of floats.
  }
  if (z < kDeficitMargin * deficit) return std::numeric_limits<double>::infinity();
  const double damping = z / (spectrum.lower + z);
  slack = std::clamp(slack, 1e-300, 1.0);  // A pivot lost in rounding can take it far above 1.
  return epsilon() * amplification(loss(z), std::sqrt(condition(z)), damping, slack);
}

Vector Reduction::rounding(const Vector& z, const Vector& slack) const {
  Vector estimates(z.size());
  for (Index k = 0; k < z.size(); ++k) estimates[k] = rounding(z[k], slack[k]);
  return estimates;
}

Matrix qr_by_panels(Index extent, Index width,
                    const std::function<void(Index, View<double>)>& fill) {
  require_svd_size(width, width);
  require_memory(80.0 * width * width, join("an SVD of order ", width, " (a larger z avoids it)"));
  Matrix R = Matrix::Zero(width, width);
  Panel<double> panel;
  Progress progress("QR factorisation", extent);
  for_each_panel(extent, width, [&](Index first, Index count) {
    const View<double> block = panel.shape(count, width);
    fill(first, block);
    append_rows_to_qr(R, block);
    progress.advance(count);
  });
  return R;
}

void require_workspace(const TrainingSet& set, bool single) {
  const Index order = set.order();
  require_memory((single ? 16.0 : 24.0) * order * order,
                 join("a ridge path with its ", order, " x ", order, " Gram matrix"));
}

bool gram_is_usable(const TrainingSet& set, const Matrix& gram, Method method, double least_z) {
  const double mean_square = gram.trace() / set.total_weight();
  if (method == Method::single_gram && !suits_floats(mean_square / gram.rows())) return false;
  require_no_underflow("X", set.X, set.intercept, mean_square);
  if (method != Method::single_gram) return true;
  const Vector left_out = set.is_wide() && set.intercept ? set.shares().cwiseSqrt() : Vector();
  return !gram_rules_out_floats(gram, least_z * set.total_weight(), left_out);
}

RidgeSystem reduce(const TrainingSet& set, Method method, double least_z) {
  if (!may_use_floats(set)) method = Method::double_gram;
  require_workspace(set, method == Method::single_gram);
  if (method == Method::single_gram && set.penalty_factors.size() == 0 && std::isfinite(least_z) &&
      sample_rules_out_floats(set, least_z)) {
    return reduce(set, Method::double_gram);
  }
  const RidgeSystem system = [&] {
    if (set.kernel_columns.size()) return reduce_kernel(set);
    if (set.penalty_factors.size()) return reduce_with_factors(set, method);
    return set.is_wide() ? reduce_rows(set, method, feature_gram(), {}, least_z)
                         : reduce_columns(set, method, least_z);
  }();
  require_no_underflow("Y", MatrixRef(set.Y), set.intercept,
                       system.rhs.variance() + system.rhs.explained.squaredNorm());
  return system;
}

}  // namespace rmtfast::sample
