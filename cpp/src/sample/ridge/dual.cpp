// Row i has the coordinates u_i = row i of W, and β = AᵀWx.
#include "sample/ridge/dual.hpp"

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
};

// v such that I − vvᵀ takes √w to a multiple of the first axis. Empty without an intercept.
Vector constant_reflector(const TrainingSet& set) {
  if (!set.intercept) return {};
  Vector v = set.shares().cwiseSqrt().normalized();
  v[0] += 1;
  return v / std::sqrt(v[0]);
}

class Dual : public Reduction {
 public:
  Dual(const TrainingSet& set, std::shared_ptr<const GramSource> source,
       std::shared_ptr<const RowGram> sums)
      : source_(std::move(source)), sums_(std::move(sums)) {
    intercept = set.intercept;
    count = set.rows();
    weight = set.total_weight();
    x_mean = sums_->x_mean;
    if (set.weights.size()) weight_ratio_ = set.weights.maxCoeff() / set.weights.minCoeff();
  }

  RightHandSide reduce_by(const TrainingSet& set, Method chosen) {
    method = chosen;
    tridiagonalise(sums_->gram, constant_reflector(set));
    return right_hand_side(set);
  }

  HatForm hat_form() const override { return {0, 0, 1, 1e-300}; }
  RowScales row_scales(const Vector& shares) const override {
    return {{}, shares.cwiseSqrt().cwiseInverse()};
  }

  View<const float> coordinates(const Data&, Rows rows, Index size, Panel<float>&,
                                Panel<float>& picked) const override {
    return rows_of_basis(rows, size, picked);
  }
  View<const double> coordinates(const Data&, Rows rows, Index size, Panel<double>&,
                                 Panel<double>& picked) const override {
    return rows_of_basis(rows, size, picked);
  }

  Matrix coefficients(const TrainingSet* set, MatrixRef x) const override {
    return source_->expand(*set, *this, from_basis(x));
  }

  double training_mse(const RightHandSide&, double z,
                      const Eigen::Ref<const Matrix>& x) const override {
    return (z * x).squaredNorm();
  }

  Matrix smoother(const TrainingSet& set, MatrixRef points, double z) const override {
    const Vector roots = set.shares().cwiseSqrt();
    const Matrix products = roots.asDiagonal() * source_->against(set, *this, points);
    return roots.asDiagonal() * resolve(z, products);
  }

  // With duplicated rows GCV falls for ever, so the floor cannot be the resolution.
  double least_useful_z() const override {
    if (spectrum.lower > 10 * resolution()) return spectrum.lower * 1e-7;
    const double typical = typical_eigenvalue();
    return typical > 10 * resolution() ? std::min(top() * 1e-7, typical * 1e-3) : top() * 1e-7;
  }

  bool hides_scales() const override { return typical_eigenvalue() < 1e-11 * spectrum.upper; }

  // From the triangular factor of Aᵀ.
  RidgeSystem by_svd(const TrainingSet& set, const RightHandSide&) const override {
    const Vector roots = set.shares().cwiseSqrt(), v = constant_reflector(set);
    const auto better = std::make_shared<Dual>(set, source_, sums_);
    better->method = Method::orthogonal;
    Matrix R = qr_by_panels(set.X.cols(), count, [&](Index first, View<double> block) {
      better->read_centred(set.X, {0}, first, block.transpose());
      shift_and_scale(block.transpose(), nullptr, roots.data());
    });
    if (intercept) reflect<double>(v, R.transpose());
    const Svd factors = svd(R.rightCols(order()));
    better->adopt_svd(factors.values, factors.Vt, v);
    return {better, better->right_hand_side(set)};
  }

  // A block of the Gram matrix. It stays centred on the old mean, which differs only along √w.
  std::optional<RidgeSystem> without(const TrainingSet&, const IndexVector& gone,
                                     const TrainingSet& rest) const override {
    const IndexVector kept = complement(gone, count);
    const Index n = kept.size();
    const auto block = std::make_shared<RowGram>(RowGram{x_mean, Matrix::Zero(n, n)});
    for (Index j = 0; j < n; ++j)
      for (Index i = j; i < n; ++i) block->gram(i, j) = sums_->gram(kept[i], kept[j]);
    if (intercept) {
      block->x_mean.remainder.setZero();
      block->x_mean += multiply_transposed(Design{rest.X, x_mean.value}, rest.shares());
    }
    const auto dual = std::make_shared<Dual>(rest, source_, block);
    dual->cancelled = noise() * weight / dual->weight;
    return RidgeSystem{dual, dual->reduce_by(rest, method)};
  }

  // A block of I − H is never larger than the problem that is left.
  double downdate_cost() const override { return HUGE_VAL; }

 private:
  double amplification(double loss, double, double damping, double slack) const override {
    return loss * std::sqrt(weight_ratio_ * std::max(1.0, damping / slack));
  }

  RightHandSide right_hand_side(const TrainingSet& set) const {
    const Vector roots = set.weights.cwiseSqrt();
    Matrix B = set.Y;
    const Mean mean = centre_and_weigh<double>(B, roots.size() ? roots.data() : nullptr, intercept);
    const Vector squares = B.colwise().squaredNorm();
    require_finite_squares("Y", MatrixRef(set.Y), squares.sum());
    return {mean, squares / weight, 0, to_basis(B) / std::sqrt(weight)};
  }

  template <class Real>
  View<const Real> rows_of_basis(Rows rows, Index size, Panel<Real>& picked) const {
    const View<const Real> W = basis_in<Real>();
    if (!rows.listed) return W.middleRows(rows.first, size);
    const View<Real> out = picked.shape(size, order());
    for (Index j = 0; j < order(); ++j)
      for (Index i = 0; i < size; ++i) out(i, j) = W(rows[i], j);
    return out;
  }

  // The median of T's diagonal, which is of the order of most of its eigenvalues.
  double typical_eigenvalue() const {
    Vector diagonal = T.diagonal;
    std::nth_element(diagonal.begin(), diagonal.begin() + order() / 2, diagonal.end());
    return diagonal[order() / 2];
  }

  std::shared_ptr<const GramSource> source_;
  std::shared_ptr<const RowGram> sums_;
  double weight_ratio_ = 1;  // The largest weight over the least.
};

}  // namespace

std::shared_ptr<const GramSource> feature_gram() { return std::make_shared<FeatureGram>(); }

RidgeSystem reduce_rows(const TrainingSet& set, Method method,
                        std::shared_ptr<const GramSource> source) {
  auto sums = std::make_shared<RowGram>(source->gather(set, method));
  if (!gram_is_usable(set, sums->gram, method)) {
    sums.reset();
    return reduce(set, Method::double_gram);
  }
  const auto dual = std::make_shared<Dual>(set, std::move(source), std::move(sums));
  return {dual, dual->reduce_by(set, method)};
}

}  // namespace rmtfast::sample
