#include "sample/ridge/reduction.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/checks.hpp"
#include "data/squares.hpp"
#include "linalg/lapack.hpp"
#include "sample/ridge/dual.hpp"
#include "sample/ridge/primal.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

// Reduces the Gram matrix, less its first row and column after the reflection by a non-empty v.
template <class T>
Tridiagonal reduce_gram(const Matrix& gram, double scale, const Vector& v, MatrixOf<T>& basis) {
  const Index size = gram.rows(), skip = v.size() > 0, order = size - skip;
  Vector u;  // (I − vvᵀ)G(I − vvᵀ) = G − uvᵀ − vuᵀ
  if (skip) {
    u.resize(size);
    symm(1, gram, v, 0, u);
    u -= u.dot(v) / 2 * v;
  }
  Panel<T> storage;
  const View<T> work = storage.shape(order, order);
  for (Index j = skip; j < size; ++j) {
    T* column = &work(0, j - skip);
    for (Index i = j; i < size; ++i) {
      const double correction = skip ? u[i] * v[j] + v[i] * u[j] : 0;
      column[i - skip] = static_cast<T>(scale * (gram(i, j) - correction));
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

bool may_use_floats(const TrainingSet& set) {
  if (!gains_from_floats(set.X)) return false;
  if (set.weights.size() && !suits_floats(set.weights.minCoeff())) return false;
  for (Index c = 0; c < set.Y.cols(); ++c) {
    const double low = set.Y.col(c).minCoeff(), high = set.Y.col(c).maxCoeff();
    const double size = set.intercept ? high - low : std::max(-low, high);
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

template <class T>
void reflect(const Vector& v, View<T> W) {
  const VectorOf<T> direction = v.cast<T>();
  gemm<T>(-1, direction, product<T>(direction.transpose(), W), 1, W);
}
template void reflect(const Vector&, View<double>);

void Reduction::tridiagonalise(const Matrix& gram, const Vector& v) {
  T = method == Method::single_gram ? reduce_gram(gram, 1 / weight, v, single_basis)
                                    : reduce_gram(gram, 1 / weight, v, basis);
  spectrum = eigenvalue_range(T);
}

void Reduction::adopt_svd(const Vector& values, MatrixRef Vt, const Vector& v) {
  const Index size = values.size();
  method = Method::orthogonal;
  T = {values.cwiseAbs2(), Vector::Zero(size - 1)};
  spectrum = {T.diagonal[size - 1], T.diagonal[0]};
  basis.setZero(size + (v.size() > 0), size);
  copy<double, double>(Vt.transpose(), basis.bottomRows(size));
  if (v.size()) reflect<double>(v, basis);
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
  return epsilon() * amplification(loss, root, damping, slack);
}

Vector Reduction::rounding(const Vector& z, const Vector& slack) const {
  Vector estimates(z.size());
  for (Index k = 0; k < z.size(); ++k) estimates[k] = rounding(z[k], slack[k]);
  return estimates;
}

Matrix qr_by_panels(Index extent, Index width,
                    const std::function<void(Index, View<double>)>& fill) {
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

bool gram_is_usable(const TrainingSet& set, const Matrix& gram, Method method) {
  const double mean_square = gram.trace() / set.total_weight();
  if (method == Method::single_gram && !suits_floats(mean_square / gram.rows())) return false;
  require_no_underflow("X", set.X, set.intercept, mean_square);
  return true;
}

RidgeSystem reduce(const TrainingSet& set, Method method) {
  if (!may_use_floats(set)) method = Method::double_gram;
  require_workspace(set, method == Method::single_gram);
  const RidgeSystem system =
      set.is_wide() ? reduce_rows(set, method, feature_gram()) : reduce_columns(set, method);
  require_no_underflow("Y", MatrixRef(set.Y), set.intercept, system.rhs.variance());
  return system;
}

}  // namespace rmtfast::sample
