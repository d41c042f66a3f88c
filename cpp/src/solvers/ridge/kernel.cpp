// The n×n side of a given kernel, equation (R3). With K in the place of X and the dual coefficients
// in that of β, predictions and the intercept are those of any linear fit.
#include "base/checks.hpp"
#include "linalg/lapack.hpp"
#include "solvers/ridge/dual.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

// The asymmetry and the negative eigenvalues, beside K's size, that float32 arithmetic explains.
constexpr double kKernelRounding = 1e-5;

// The kernel among the set's own rows.
Matrix symmetric_kernel(const TrainingSet& set) {
  const Index n = set.rows();
  const IndexVector& own = set.kernel_columns;
  Matrix K(n, n);
  Panel<double> panel;
  for_each_panel(n, set.X.cols(), [&](Index first, Index count) {
    const View<double> block = Design{set.X}.read_rows(first, count, panel);
    for (Index i = 0; i < count; ++i)
      for (Index j = 0; j < n; ++j) K(j, first + i) = block(i, own[j]);
  });
  if (!K.allFinite()) require_finite_data("X", set.X);
  const double allowed = kKernelRounding * K.cwiseAbs().maxCoeff();
  for (Index j = 0; j < n; ++j) {
    for (Index i = j + 1; i < n; ++i) {
      require(std::abs(K(i, j) - K(j, i)) <= allowed, "the kernel matrix must be symmetric, but X[",
              own[j], ", ", own[i], "] is ", K(i, j), " and X[", own[i], ", ", own[j], "] is ",
              K(j, i));
      K(i, j) = K(j, i) = K(i, j) / 2 + K(j, i) / 2;
    }
  }
  return K;
}

class KernelGram : public GramSource {
 public:
  RowGram gather(const TrainingSet& set, Method) const override {
    RowGram sums{Mean::zero(set.X.cols()), symmetric_kernel(set)};
    const Vector roots = set.weights.cwiseSqrt();
    const View<double> K(sums.gram);
    for (const View<double> side : {K, K.transpose()})
      centre_and_weigh(side, roots.size() ? roots.data() : nullptr, set.intercept);
    if (set.intercept) {
      sums.x_mean.value = multiply_transposed(Design{set.X}, set.shares());
    }
    require(std::isfinite(sums.gram.trace()), "the kernel X must fit in a float64: rescale it");
    return sums;
  }

  Matrix expand(const TrainingSet& set, const Reduction&, MatrixRef alpha) const override {
    const Vector roots = set.shares().cwiseSqrt();
    Matrix coef = Matrix::Zero(set.X.cols(), alpha.cols());
    for (Index c = 0; c < coef.cols(); ++c)
      for (Index i = 0; i < set.rows(); ++i)
        coef(set.kernel_columns[i], c) = roots[i] * alpha(i, c);
    return coef;
  }

  Matrix against(const TrainingSet& set, const Reduction&, MatrixRef points) const override {
    Matrix products(set.rows(), points.cols());
    for (Index c = 0; c < products.cols(); ++c)
      for (Index i = 0; i < set.rows(); ++i) products(i, c) = points(set.kernel_columns[i], c);
    return products;
  }

  // A kernel has no square root to factorise, so the last method is the Gram matrix again.
  std::shared_ptr<const Dual> finest(const TrainingSet&, const Dual& rough) const override {
    const auto last = std::make_shared<Dual>(rough);
    last->method = Method::orthogonal;
    return last;
  }
};

}  // namespace

RidgeSystem reduce_kernel(const TrainingSet& set) {
  const auto source = std::make_shared<KernelGram>();
  const auto dual = std::make_shared<Dual>(
      set, source, std::make_shared<RowGram>(source->gather(set, Method::double_gram)));
  dual->reduce_by(set, Method::double_gram);
  if (dual->spectrum.lower == 0) {
    const Vector values = tridiagonal_eigenvalues(dual->T.diagonal, dual->T.off_diagonal);
    const double size = std::max(0.0, values.maxCoeff()) + dual->x_mean.value.cwiseAbs().maxCoeff();
    require(-values[0] <= kKernelRounding * size,
            "the kernel matrix must be positive semidefinite, but its eigenvalues run from ",
            values[0] * set.rows(), " to ", values.maxCoeff() * set.rows());
    dual->deficit = std::max(0.0, -values[0]);
  }
  return {dual, dual->right_hand_side(set)};
}

}  // namespace rmtfast::sample
