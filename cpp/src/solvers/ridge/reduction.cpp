#include "solvers/ridge/reduction.hpp"

#include <algorithm>
#include <cmath>

#include "base/checks.hpp"
#include "base/stripes.hpp"
#include "data/float_check.hpp"
#include "data/squares.hpp"
#include "linalg/by_tasks.hpp"
#include "linalg/lapack.hpp"
#include "linalg/workspace.hpp"
#include "solvers/ridge/dual.hpp"
#include "solvers/ridge/penalty_factors.hpp"
#include "solvers/ridge/primal.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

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

Matrix solve_shifted(const Tridiagonal& T, const Shifts& shifts, const Matrix& B) {
  if (shifts.span == B.cols()) return ShiftedFactors(T, shifts.z).solve(B);
  Matrix x(B.rows(), B.cols());
  for (Index c = 0; c < B.cols(); ++c)
    x.col(c) = ShiftedFactors(T, shifts.z.segment(c, 1)).solve(B.col(c));
  return x;
}

// Aᵀ(B − Aβ), by panels that stay in the cache between their two products.
Matrix normal_residual(const Design& A, Matrix B, const Matrix& beta) {
  if (A.X.is_sparse()) return multiply_transposed(A, Matrix(B - multiply(A, beta)));
  const Index p = A.cols(), d = B.cols(), height = std::clamp<Index>((1 << 16) / p, 32, 1024);
  const Stripes stripes(A.rows(), {p * (2 * d + 16.0), 1.0 * p, 1.0 * p * d, height});
  std::vector<Matrix> sums(stripes.count(), Matrix::Zero(p, d));
  std::vector<Panel<double>> panels(stripes.count());
  stripes.for_each_panel([&](Index stripe, Index first, Index count) {
    const View<double> rows = A.read_rows(first, count, panels[stripe]);
    gemm(-1, rows, beta, 1, B.middleRows(first, count));
    gemm(1, rows.transpose(), B.middleRows(first, count), 1, sums[stripe]);
  });
  for (Index stripe = 1; stripe < stripes.count(); ++stripe) sums[0] += sums[stripe];
  return sums[0];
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

void Reduction::adopt_svd(const Vector& values, MatrixRef Vt) {
  const Index size = values.size();
  method = Method::orthogonal;
  from_svd = true;
  T = {values.cwiseAbs2(), Vector::Zero(size - 1)};
  spectrum = {T.diagonal[size - 1], T.diagonal[0]};
  basis.resize(size, size);
  copy<double, double>(Vt.transpose(), basis);
}

Solved Reduction::solve(const TrainingSet* set, const RightHandSide& rhs,
                        const Shifts& shifts) const {
  const Vector& z = shifts.z;
  const Index span = shifts.span, d = rhs.outputs();
  const Matrix x = solve_shifted(T, shifts, rhs.rotated);
  const bool refines = shifts.refined && method == Method::single_gram && x.cols() == d;
  Solved solved{refines ? refined_coefficients(*set, shifts, x) : coefficients(set, x),
                Vector(z.size())};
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
    double magnified = condition(z[k]) * share;
    if (method == Method::single_gram) {  // The right-hand side may be larger than noise()·‖x‖.
      const double given = rhs.rotated.middleCols(k * span % d, span).norm();
      const double found = x.middleCols(k * span, span).norm() * (spectrum.lower + z[k]);
      if (given > magnified * found) magnified = given / found;
    }
    solved.rounding[k] = std::max(rounding(z[k]), epsilon() * magnified);
  }
  return solved;
}

// The unknown is β, with the residual Aᵀ(B − Aβ) − zβ; or in the dual α, with B − AAᵀα − zα.
Matrix Reduction::refined_coefficients(const TrainingSet& set, const Shifts& shifts,
                                       MatrixRef x) const {
  const Design A{set.X, intercept ? Vector(x_mean.value + x_mean.remainder) : Vector(),
                 set.shares().cwiseSqrt()};
  Matrix unknown = from_basis(x);
  Matrix residual = centred_targets(set).rotated;
  if (dual_side) {
    residual -= multiply(A, multiply_transposed(A, unknown));
  } else {
    residual = normal_residual(A, std::move(residual), unknown);
  }
  for (Index c = 0; c < unknown.cols(); ++c)
    residual.col(c) -= shifts.z[c / shifts.span] * unknown.col(c);
  unknown += from_basis(solve_shifted(T, shifts, to_basis(residual)));
  return dual_side ? multiply_transposed(A, unknown) : unknown;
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

Matrix qr_by_panels(Index extent, Index width,
                    const std::function<void(Index, View<double>)>& fill) {
  require_svd_size(width, width);
  require_memory(80.0 * width * width, join("an SVD of order ", width, " (a larger z avoids it)"));
  Matrix R = Matrix::Zero(width, width);
  Panel<double> panel;
  Progress progress("Summarising the data more precisely", extent);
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
  if (method != Method::single_gram || least_z == kBestZ) return true;
  const Vector left_out = set.is_wide() && set.intercept ? set.shares().cwiseSqrt() : Vector();
  return !gram_rules_out_floats(gram, least_z * set.total_weight(), left_out);
}

RidgeSystem reduce(const TrainingSet& set, Method method, double least_z) {
  if (!may_use_floats(set)) method = Method::double_gram;
  if (method != Method::single_gram) least_z = HUGE_VAL;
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
