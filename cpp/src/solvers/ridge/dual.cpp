#include "solvers/ridge/dual.hpp"

#include "data/row_set.hpp"
#include "data/squares.hpp"
#include "linalg/lapack.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

class FeatureGram : public GramSource {
  RowGram gather(const TrainingSet& set, Method method) const override {
    return method == Method::single_gram ? row_scatter<float>(set) : row_scatter<double>(set);
  }
  Matrix expand(const TrainingSet& set, const Reduction& dual, MatrixRef alpha) const override {
    const Vector centre = set.intercept ? dual.x_mean.value : Vector();
    return multiply_transposed(Design{set.X, centre, set.shares().cwiseSqrt()}, alpha);
  }
  Matrix against(const TrainingSet& set, const Reduction& dual, MatrixRef points) const override {
    return dual.centred_product(set.X, points);
  }
  std::shared_ptr<const Dual> finest(const TrainingSet& set, const Dual& rough) const override {
    return dual_by_svd(set, rough);
  }
};

// Columns v_j such that the I − v_j v_jᵀ, in turn, take the orthonormal columns of Q to the axes.
Matrix reflectors_of(Matrix Q) {
  for (Index j = 0; j < Q.cols(); ++j) {
    auto v = Q.col(j);
    v.head(j).setZero();
    v.normalize();
    v[j] += std::copysign(1.0, v[j]);
    v /= std::sqrt(std::abs(v[j]));
    for (Index later = j + 1; later < Q.cols(); ++later) Q.col(later) -= v.dot(Q.col(later)) * v;
  }
  return Q;
}

}  // namespace

Dual::Dual(const TrainingSet& set, std::shared_ptr<const GramSource> source,
           std::shared_ptr<const RowGram> sums)
    : source_(std::move(source)), sums_(std::move(sums)) {
  dual_side = true;
  intercept = set.intercept;
  count = set.rows();
  weight = set.total_weight();
  x_mean = sums_->x_mean;
  if (set.weights.size()) weight_ratio = set.weights.maxCoeff() / set.weights.minCoeff();
}

void Dual::reduce_by(const TrainingSet& set, Method chosen, const Matrix& unpenalised) {
  method = chosen;
  Matrix left_out(count, intercept + unpenalised.cols());
  if (intercept) left_out.col(0) = set.shares().cwiseSqrt();
  for (Index j = 0; j < unpenalised.cols(); ++j) left_out.col(intercept + j) = unpenalised.col(j);
  tridiagonalise(sums_->gram, reflectors_of(std::move(left_out)));
}

RightHandSide Dual::right_hand_side(const TrainingSet& set) const {
  RightHandSide rhs = centred_targets(set);
  rhs.rotated = to_basis(rhs.rotated);
  return rhs;
}

RowScales Dual::row_scales(const Vector& shares) const {
  return {{}, shares.cwiseSqrt().cwiseInverse()};
}

template <class Real>
View<const Real> Dual::rows_of_basis(Rows rows, Index size, Panel<Real>& picked) const {
  const View<const Real> W = basis_in<Real>();
  if (!rows.listed) return W.middleRows(rows.first, size);
  const View<Real> out = picked.shape(size, order());
  for (Index j = 0; j < order(); ++j)
    for (Index i = 0; i < size; ++i) out(i, j) = W(rows[i], j);
  return out;
}

View<const float> Dual::coordinates(const Data&, Rows rows, Index size, Panel<float>&,
                                    Panel<float>& picked) const {
  return rows_of_basis(rows, size, picked);
}
View<const double> Dual::coordinates(const Data&, Rows rows, Index size, Panel<double>&,
                                     Panel<double>& picked) const {
  return rows_of_basis(rows, size, picked);
}

std::optional<Matrix> Dual::embed(const TrainingSet& set, MatrixRef points) const {
  const Matrix products =
      set.shares().cwiseSqrt().asDiagonal() * source_->against(set, *this, points);
  return to_basis(products);
}

Matrix Dual::coefficients(const TrainingSet* set, MatrixRef x) const {
  return source_->expand(*set, *this, from_basis(x));
}

double Dual::training_mse(const RightHandSide&, double z, const Eigen::Ref<const Matrix>& x) const {
  return (z * x).squaredNorm();
}

Solved Dual::smoother(const TrainingSet& set, MatrixRef points, double z) const {
  const Matrix x = ShiftedFactors(T, Vector::Constant(1, z)).solve(*embed(set, points));
  return {set.shares().cwiseSqrt().asDiagonal() * from_basis(x), Vector::Constant(1, rounding(z))};
}

// With duplicated rows GCV falls for ever, so the floor cannot be the resolution.
double Dual::least_useful_z() const {
  if (spectrum.lower > 10 * resolution()) return spectrum.lower * 1e-7;
  double floor = top() * 1e-7;
  for (const double scale : {typical_eigenvalue(), least_scale()})
    if (scale > 10 * resolution()) floor = std::min(floor, scale * 1e-3);
  return std::max(floor, 2 * kDeficitMargin * deficit);
}

// The largest columns, as many as the order, span the rows: smaller ones bring no new scale.
double Dual::least_scale() const {
  Vector variances = column_variances();
  for (Index j = 0; j < variances.size(); ++j)
    if (is_constant(variances[j], x_mean.value[j])) variances[j] = 0;
  const Index spanning = std::min<Index>(order(), (variances.array() > 0).count());
  if (spanning == 0) return top();
  std::nth_element(variances.begin(), variances.end() - spanning, variances.end());
  return *(variances.end() - spanning);
}

bool Dual::hides_scales() const {
  return std::min(typical_eigenvalue(), 10 * least_scale()) < 1e-11 * spectrum.upper;
}

RidgeSystem Dual::by_svd(const TrainingSet& set, const RightHandSide&) const {
  const std::shared_ptr<const Dual> better = source_->finest(set, *this);
  return {better, better->right_hand_side(set)};
}

// A block of the Gram matrix. It stays centred on the old mean, which differs only along √w.
std::optional<RidgeSystem> Dual::without(const TrainingSet&, const IndexVector& gone,
                                         const TrainingSet& rest) const {
  const IndexVector kept = complement(gone, count);
  const Index n = kept.size();
  const auto block = std::make_shared<RowGram>(RowGram{x_mean, Matrix::Zero(n, n), sums_->squares});
  for (Index j = 0; j < n; ++j)
    for (Index i = j; i < n; ++i) block->gram(i, j) = sums_->gram(kept[i], kept[j]);
  if (intercept) {
    block->x_mean.remainder.setZero();
    block->x_mean += multiply_transposed(Design{rest.X, x_mean.value}, rest.shares());
  }
  const auto dual = std::make_shared<Dual>(rest, source_, block);
  dual->cancelled = noise() * weight / dual->weight;
  dual->deficit = deficit * weight / dual->weight;
  dual->reduce_by(rest, method);
  return RidgeSystem{dual, dual->right_hand_side(rest)};
}

// The median of T's diagonal, which is of the order of most of its eigenvalues.
double Dual::typical_eigenvalue() const {
  Vector diagonal = T.diagonal;
  std::nth_element(diagonal.begin(), diagonal.begin() + order() / 2, diagonal.end());
  return diagonal[order() / 2];
}

std::shared_ptr<const GramSource> feature_gram() { return std::make_shared<FeatureGram>(); }

RidgeSystem reduce_rows(const TrainingSet& set, Method method,
                        std::shared_ptr<const GramSource> source, const Matrix& unpenalised,
                        double least_z) {
  auto sums = std::make_shared<RowGram>(source->gather(set, method));
  if (!gram_is_usable(set, sums->gram, method, least_z)) {
    sums.reset();
    require_workspace(set, false);
    return reduce_rows(set, Method::double_gram, std::move(source), unpenalised);
  }
  const auto dual = std::make_shared<Dual>(set, std::move(source), std::move(sums));
  dual->reduce_by(set, method, unpenalised);
  return {dual, dual->right_hand_side(set)};
}

}  // namespace rmtfast::sample
