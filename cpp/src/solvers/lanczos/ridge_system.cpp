#include "solvers/lanczos/ridge_system.hpp"

#include "base/checks.hpp"
#include "data/accuracy.hpp"
#include "data/columns.hpp"
#include "data/row_set.hpp"
#include "data/squares.hpp"
#include "linalg/lapack.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast::lanczos {
namespace {

template <class T>
void zero_left_out(Block<T>& v, const Refits& refits) {
  for (Index c = 0, end = 0; c < Index(refits.size()); c = end) {
    while (end < Index(refits.size()) && refits[end] == refits[c]) ++end;
    if (!refits[c]) continue;
    for (const Index i : refits[c]->fold.left_out) std::fill(v.row(i) + c, v.row(i) + end, T{0});
  }
}

}  // namespace

System::System(const sample::TrainingSet& set)
    : set_(set), penalty_(set.penalty_factors, set.X.cols()), A_{penalty_.scaled(set.X)} {
  const Vector roots = set.shares().cwiseSqrt(), penalised = penalty_.indicator();
  const ColumnMoments x = column_moments(A_.X, set.weights, set.intercept);
  x_mean_ = x.mean;
  variances_ = x.variance.cwiseProduct(penalised);
  unit_ = variances_.any() ? variances_.sum() : 1;
  variances_ /= unit_;
  Vector sorted = variances_;
  const auto middle = sorted.begin() + std::min<Index>(rows(), (sorted.array() > 0).count()) / 2;
  std::nth_element(sorted.begin(), middle, sorted.end(), std::greater<>());
  median_variance_ = *middle > 0 ? *middle : 1;
  // A centre that is a term apart from the products cancels about so much of them.
  cancelled_ = (x.mean.cwiseAbs2() / unit_).cwiseMin(variances_).sum();
  A_ = without_columns(Design{A_.X, set.intercept ? x.mean : Vector(), roots, 1 / std::sqrt(unit_)},
                       penalty_.free_columns());

  fit::Penalty::Basis free = penalty_.free_basis(set);
  Q_.resize(rows(), free.Q.cols() + set.intercept);
  Q_.leftCols(free.Q.cols()) = free.Q;
  if (set.intercept) Q_.rightCols(1) = roots;
  R_ = std::move(free.R);

  Matrix B = set.Y;
  y_mean_ = Vector::Zero(B.cols());
  for (int pass = 0; set.intercept && pass < 2; ++pass) {  // The second takes what rounding left.
    const Vector mean = linalg::product(B.transpose(), set.shares());
    B.rowwise() -= mean.transpose();
    y_mean_ += mean;
  }
  B.array().colwise() *= roots.array();
  require_finite_squares("Y", MatrixRef(set.Y), B.squaredNorm());
  require_no_underflow("Y", MatrixRef(set.Y), set.intercept, B.squaredNorm());
  if (R_.size()) {
    explained_ = linalg::product(free.Q.transpose(), B);
    linalg::gemm(-1, free.Q, explained_, 1, B);
  }
  target_norms_ = B.colwise().norm();
  for (Index c = 0; c < B.cols(); ++c) B.col(c) /= target_norms_[c] > 0 ? target_norms_[c] : 1;
  targets_ = B.transpose();
}

bool System::suits_floats() const { return is_sparse() || sample::suits_floats(std::sqrt(unit_)); }

template <class T>
const BlockOperator<T>& System::products() const {
  return std::get<Lazy<BlockOperator<T>>>(products_).get([&] { return BlockOperator<T>::of(A_); });
}

// K_ii = ‖a_i − AᵀQq_i‖², for the rows a_i of A and q_i of Q. Without free columns, AᵀQ = 0.
const System::Diagonals& System::diagonals() const {
  return diagonals_.get([&] {
    Diagonals found{
        (1 - Q_.rowwise().squaredNorm().array()).max(0.0),
        suits_floats() ? products<float>().row_squares() : products<double>().row_squares()};
    if (R_.size()) {
      Block<double> product, work;
      products<double>().multiply_row_gram(Block<double>(Q_), product, work);
      Matrix GQ = product.to_matrix();
      linalg::gemm(1, Q_, linalg::product(Q_.transpose(), GQ), -2, GQ);
      found.gram = (found.gram + GQ.cwiseProduct(Q_).rowwise().sum()).cwiseMax(0);
    }
    return std::make_shared<Diagonals>(std::move(found));
  });
}

Refit System::refit_without(fit::Fold fold) const {
  const IndexVector staying = sample::complement(fold.left_out, rows());
  if (R_.size()) penalty_.free_basis(set_.select_rows(staying));  // For its refusals.
  Refit refit{std::move(fold), {}};
  if (Q_.size() == 0) return refit;
  const Matrix Q = Q_(staying, Eigen::all);
  refit.inverse = linalg::product(Q.transpose(), Q);
  require(linalg::invert(refit.inverse), "each fit must keep some weight beside its group");
  return refit;
}

// v −= Q(QᵀQ)⁻¹Qᵀ·staying, where `staying` has zeros in the rows that each refit lacks.
template <class T>
void System::take_out_basis(Block<T>& v, const Block<T>& staying, const Refits& refits) const {
  const Index width = v.stride(), count = Q_.cols();
  Matrix overlaps(width, count);
  for (Index k = 0; k < count; ++k)
    overlaps.col(k) = weighted_row_sum(staying, Vector(Q_.col(k))).template cast<double>();
  for (Index c = 0; count > 0 && c < Index(refits.size()); ++c)
    if (refits[c]) overlaps.row(c) = linalg::product(overlaps.row(c), refits[c]->inverse);
  const MatrixOf<T> terms = overlaps.cast<T>();
  parallel_for(rows(), (Index{1} << 16) / width, [&](Index begin, Index end) {
    for (Index k = 0; k < count; ++k) {
      simd::run([=, q = &Q_(0, k), term = &terms(0, k), values = v.data()] {
        for (Index i = begin; i < end; ++i) {
#pragma omp simd
          for (Index c = 0; c < width; ++c) values[i * width + c] -= static_cast<T>(q[i]) * term[c];
        }
      });
    }
  });
}

template <class T>
void System::project(Block<T>& v, const Refits& refits) const {
  zero_left_out(v, refits);
  take_out_basis(v, v, refits);
  zero_left_out(v, refits);
}

template <class T>
Lanczos<T> System::run(Block<T> start, const Refits& refits, double room, Block<T>& work) const {
  project(start, refits);
  // A is centred on all rows, which is all that P asks of the plain fit.
  const bool plain = R_.size() == 0 && std::count(refits.begin(), refits.end(), nullptr) ==
                                           static_cast<Index>(refits.size());
  const auto product = [this, refits, plain, &work, &A = products<T>()](const Block<T>& v,
                                                                        Block<T>& Kv) {
    if (plain) return A.multiply_row_gram(v, Kv, work);
    Block<T> projected = v;
    project(projected, refits);
    A.multiply_row_gram(projected, Kv, work);
    project(Kv, refits);
  };
  return {product, std::move(start), room, cancelled_};
}

// B − Aβ − Qγ, where γ fits B − Aβ on the rows that stay.
template <class T>
Block<T> System::held_out_residuals(const Block<T>& r, const Block<T>& targets,
                                    const Refits& refits, double z, Block<T>& work) const {
  Block<T> staying = r, residuals;
  project(staying, refits);
  products<T>().multiply_row_gram(staying, residuals, work);
  std::transform(targets.data(), targets.data() + targets.size(), residuals.data(),
                 residuals.data(), [=](T b, T fitted) { return static_cast<T>(b - fitted / z); });
  staying = residuals;
  zero_left_out(staying, refits);
  take_out_basis(residuals, staying, refits);
  return residuals;
}

template <class T>
void System::write_fit(const Block<T>& r, const Vector& z, Index first_output, Index first,
                       RidgeFit& fit) const {
  const Index count = r.cols();
  const Vector scales = target_norms_.segment(first_output, count).cwiseQuotient(z);
  Block<T> projected = r, product;
  project(projected, {});
  products<T>().multiply_transposed(projected, product);
  Matrix coef = product.to_matrix();
  coef.array().rowwise() *= A_.scale * scales.transpose().array();
  if (R_.size()) {
    products<T>().multiply(product, projected);
    Matrix free = linalg::product(Q_.leftCols(R_.cols()).transpose(), projected.to_matrix());
    free.array().rowwise() *= -scales.transpose().array();
    free += explained_.middleCols(first_output, count);
    linalg::trsm(linalg::Triangle::upper, R_, free);
    coef(penalty_.free_columns(), Eigen::all) = free;
  }
  fit.intercept.segment(first, count) =
      y_mean_.segment(first_output, count) - linalg::product(coef.transpose(), x_mean_);
  penalty_.to_given_columns(coef);
  fit.coef.middleCols(first, count) = coef;
}

Vector System::explicable_shares(const Matrix& residuals) const {
  Vector squares = Vector::Zero(variances_.size());
  if (!residuals.any()) return squares;
  const Matrix unit_residuals = residuals / residuals.norm();
  const auto add_squares = [&](auto zero) {
    using T = decltype(zero);
    constexpr Index kStrip = 32;
    Block<T> overlaps;
    for (Index first = 0; first < outputs(); first += kStrip) {
      const Index count = std::min(kStrip, outputs() - first);
      const Block<T> part(MatrixRef(unit_residuals).middleRows(first, count).transpose());
      products<T>().multiply_transposed(part, overlaps);
      for (Index j = 0; j < squares.size(); ++j)
        for (Index c = 0; c < count; ++c) squares[j] += std::pow(double{overlaps.row(j)[c]}, 2);
    }
  };
  suits_floats() ? add_squares(0.0f) : add_squares(0.0);
  return (variances_.array() > 0).select(squares.cwiseQuotient(variances_), 0);
}

#define RMTFAST_INSTANTIATE(T)                                                                  \
  template Lanczos<T> System::run(Block<T>, const Refits&, double, Block<T>&) const;            \
  template Block<T> System::held_out_residuals(const Block<T>&, const Block<T>&, const Refits&, \
                                               double, Block<T>&) const;                        \
  template void System::write_fit(const Block<T>&, const Vector&, Index, Index, RidgeFit&) const;
RMTFAST_INSTANTIATE(float)
RMTFAST_INSTANTIATE(double)
#undef RMTFAST_INSTANTIATE

}  // namespace rmtfast::lanczos
