// Row i has the coordinates u_i = Wᵀ(x_i − x̄), and β = Wx.
#include "solvers/ridge/primal.hpp"

#include "data/float_check.hpp"
#include "linalg/by_tasks.hpp"
#include "linalg/lapack.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

class Primal : public Reduction {
 public:
  Primal() = default;
  Primal(std::shared_ptr<const Scatter> sums, bool with_intercept) : sums_(std::move(sums)) {
    intercept = with_intercept;
    count = sums_->count;
    weight = sums_->weight;
    cancelled = sums_->cancelled / weight;
    x_mean = sums_->x_mean;
  }

  RightHandSide reduce_by(Method chosen) {
    method = chosen;
    tridiagonalise(sums_->gram);
    return {sums_->y_mean, sums_->squares / weight, sums_->cancelled_squares / weight,
            to_basis(sums_->cross) / weight};
  }

  RightHandSide right_hand_side(const TrainingSet& set) const override {
    RightHandSide rhs = centred_targets(set);
    const Design A{set.X, intercept ? x_mean.value : Vector(), set.shares().cwiseSqrt()};
    rhs.rotated = to_basis(multiply_transposed(A, rhs.rotated));
    rhs.from_product = true;
    return rhs;
  }

  // 1 − h comes from a subtraction.
  HatForm hat_form() const override { return {1, -1, 0, 1e-17}; }
  RowScales row_scales(const Vector& shares) const override { return {shares, {}}; }
  bool rotates_rows() const override { return true; }

  View<const float> coordinates(const Data& X, Rows rows, Index size, Panel<float>& read,
                                Panel<float>& rotated) const override {
    return rotate(X, rows, size, read, rotated);
  }
  View<const double> coordinates(const Data& X, Rows rows, Index size, Panel<double>& read,
                                 Panel<double>& rotated) const override {
    return rotate(X, rows, size, read, rotated);
  }

  std::optional<Matrix> embed(const TrainingSet&, MatrixRef points) const override {
    return to_basis(points);
  }

  Matrix coefficients(const TrainingSet*, MatrixRef x) const override { return from_basis(x); }

  double training_mse(const RightHandSide& rhs, double z,
                      const Eigen::Ref<const Matrix>& x) const override {
    return std::max(0.0, rhs.variance() - x.cwiseProduct(rhs.rotated + z * x).sum());
  }

  Solved smoother(const TrainingSet& set, MatrixRef points, double z) const override {
    return {set.shares().asDiagonal() * centred_product(set.X, resolve(z, points)),
            Vector::Constant(1, rounding(z))};
  }

  double least_useful_z() const override {
    const double least = spectrum.lower > 10 * resolution() ? spectrum.lower * 1e-7 : resolution();
    if (order() + intercept < count) return least;
    // Moments of too few rows: 1 − h, which is about z over an eigenvalue, is a difference.
    return std::max(least, 3e-3 * std::max(T.diagonal.sum(), top() / 2) / count);
  }

  double least_scale() const override {
    double least = top();
    for (Index j = 0; sums_ && j < order(); ++j) {
      const double variance = sums_->gram(j, j) / weight;
      if (!is_constant(variance, x_mean.value[j])) least = std::min(least, variance);
    }
    return least;
  }

  bool hides_scales() const override { return least_scale() < 1e-12 * spectrum.upper; }

  // From the triangular factor of [A B].
  RidgeSystem by_svd(const TrainingSet& set, const RightHandSide& rhs) const override {
    const Index p = order(), d = rhs.outputs();
    const Vector roots = set.shares().cwiseSqrt();
    const auto better = std::make_shared<Primal>(sums_, intercept);
    better->method = Method::orthogonal;
    const Matrix R = qr_by_panels(count, p + d, [&](Index first, View<double> block) {
      better->read_centred(set.X, {first}, 0, block.middleCols(0, p));
      const View<double> B = block.middleCols(p, d);
      copy<double, double>(set.Y.middleRows(first, block.rows()), B);
      shift_and_scale(B, rhs.mean.value.data(), nullptr);
      shift_and_scale(B, rhs.mean.remainder.data(), nullptr);
      shift_and_scale(block, nullptr, roots.data() + first);
    });
    const Svd factors = svd(R.topLeftCorner(p, p));
    better->adopt_svd(factors.values, factors.Vt);
    const Matrix projected = product(factors.U.transpose(), R.topRightCorner(p, d));
    return {better, {rhs.mean, rhs.variances, 0, factors.values.asDiagonal() * projected}};
  }

  std::optional<RidgeSystem> without(const TrainingSet& set, const IndexVector& gone,
                                     const TrainingSet& rest) const override {
    if (rest.is_wide() || gone.size() > rest.rows()) return std::nullopt;
    const auto left = std::make_shared<Scatter>(*sums_);
    left->merge(column_scatter<double>(set.select_rows(gone)), -1);
    // Rows that hold nearly all the weight, or of Y's spread, leave too few digits behind.
    const bool keeps_digits = left->weight > 1e-3 * weight &&
                              (left->squares.array() >= 1e-6 * sums_->squares.array()).all();
    if (!keeps_digits) return std::nullopt;
    left->cancelled = noise() * weight;
    return reduce_columns(left, method, intercept);
  }

  double downdate_cost() const override {
    // In GEMM's operations: the tridiagonal form, picking out the rows, and setting it all up.
    constexpr double kPerCube = 12, kPerRow = 200, kFixed = 1e6;
    return kPerCube * std::pow(order(), 3) + kPerRow * count + kFixed;
  }

 private:
  template <class Real>
  View<const Real> rotate(const Data& X, Rows rows, Index size, Panel<Real>& read,
                          Panel<Real>& rotated) const {
    const View<Real> out = rotated.shape(size, order());
    const View<Real> block = read.shape(size, order(), X.source().layout().row_major);
    read_centred(X, rows, 0, block);
    gemm_by_tasks<Real>(1, block, basis_in<Real>(), 0, out);
    return out;
  }

  std::shared_ptr<const Scatter> sums_;
};

}  // namespace

RidgeSystem reduce_columns(const TrainingSet& set, Method method, double least_z) {
  auto sums = std::make_shared<Scatter>(
      method == Method::single_gram ? column_scatter<float>(set) : column_scatter<double>(set));
  if (gram_is_usable(set, sums->gram, method, least_z)) {
    if (const std::optional<double> least = least_z == kBestZ ? unpenalised_mse(*sums) : 0) {
      RidgeSystem system = reduce_columns(sums, method, set.intercept);
      system.rhs.least_mse = *least;
      if (method == Method::double_gram && system.reduction->hides_scales() &&
          suits_floats(sums->squares.sum())) {
        constexpr double kRoundedShare = 1e-4;  // That fit is in floats.
        system.rhs.least_mse = std::max(
            0.0, unpenalised_mse(*sums).value_or(0) - kRoundedShare * system.rhs.variance());
      }
      return system;
    }
  }
  sums.reset();
  return reduce(set, Method::double_gram);
}

RidgeSystem reduce_columns(std::shared_ptr<const Scatter> sums, Method method, bool intercept) {
  const auto primal = std::make_shared<Primal>(std::move(sums), intercept);
  return {primal, primal->reduce_by(method)};
}

std::shared_ptr<Reduction> bare_primal() { return std::make_shared<Primal>(); }

}  // namespace rmtfast::sample
