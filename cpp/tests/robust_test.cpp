#include "reference.hpp"
#include "rmtfast/robust_path.hpp"

namespace rmtfast::test {
namespace {

// A user's loss, which takes the default proximal map.
class LogCosh : public Loss {
 public:
  LogCosh() : Loss({"log-cosh"}) {}
  void evaluate(Index count, const double* y, const double* score, double* value, double* first,
                double* second) const override {
    for (Index i = 0; i < count; ++i) {
      const double r = std::abs(score[i] - y[i]), slope = std::tanh(score[i] - y[i]);
      if (value) value[i] = r + std::log1p(std::exp(-2 * r)) - std::log(2.0);
      if (first) first[i] = slope;
      if (second) second[i] = 1 - slope * slope;
    }
  }
};

std::vector<LossPtr> differentiable_losses() {
  return {logistic_loss(), exponential_loss(), squared_hinge_loss(),
          squared_loss(),  huber_loss(),       std::make_shared<LogCosh>()};
}

double slope_of(const Loss& loss, double y, double score) {
  double first;
  loss.evaluate(1, &y, &score, nullptr, &first, nullptr);
  return first;
}

Vector noisy_signs(MatrixRef X) {
  Vector y = gaussian(X.rows(), 1);
  for (Index i = 0; i < y.size(); ++i) y[i] = y[i] + X(i, 0) > 0 ? 1 : -1;
  y[0] = y[1] = 1, y[2] = y[3] = -1;
  return y;
}

// The objective's gradient vanishes.
void expect_stationary(MatrixRef X, const Vector& y, const Loss& loss, const RobustFit& fit,
                       const RobustOptions& options) {
  const Index n = X.rows();
  const Vector w = options.sample_weight.size() ? options.sample_weight : Vector::Ones(n);
  const Matrix linear = times(X, fit.coef);
  const double total = w.sum();
  Vector slope(n);
  for (Index i = 0; i < n; ++i)
    slope[i] = -w[i] * slope_of(loss, y[i], linear(i, 0) + fit.intercept[0]) / (2 * fit.z * total);
  EXPECT_TRUE(fit.report.converged) << fit.report.message;
  EXPECT_TRUE(close(times(X.transpose(), slope), fit.coef, 1e-6)) << loss.traits().name;
  EXPECT_NEAR(options.fit_intercept ? slope.sum() : fit.intercept[0], 0, 1e-6);
}

TEST(Xi, SolvesItsEquationAtEveryLength) {
  for (const LossPtr& loss : differentiable_losses()) {
    for (Index n : {1, 7, 128, 129}) {
      const Vector u = combine(4, gaussian(n, 1), 0, gaussian(n, 1));
      for (double kappa : {0.0, 1e-9, 0.7, 1e4}) {
        const Proximal root = xi(*loss, u, vector_of({kappa}), vector_of({-1}), true);
        for (Index i = 0; i < n; ++i) {
          ASSERT_NEAR(root.xi[i] + kappa * slope_of(*loss, -1, root.xi[i]), u[i], 1e-10);
          ASSERT_TRUE(root.slope[i] > 0 && root.slope[i] <= 1) << loss->traits().name;
        }
      }
    }
  }
}

TEST(Xi, RestsOnKinks) {
  const Vector u = vector_of({-3, 0.5, 4}), one = vector_of({1});
  EXPECT_TRUE(close(xi(*hinge_loss(), u, one, one).xi, vector_of({-2, 1, 4})));
  EXPECT_TRUE(close(xi(*absolute_loss(), u, one, one).xi, vector_of({-2, 1, 3})));
  EXPECT_THROW(xi(*hinge_loss(), u, vector_of({-1}), one), std::invalid_argument);
  EXPECT_THROW(xi(*hinge_loss(), u, vector_of({1, 1}), one), std::invalid_argument);
}

TEST(Xi, StaysFiniteAtExtremes) {
  const Vector u = vector_of({-1e150, -800, 0, 800, 1e150});
  for (const LossPtr& loss : {logistic_loss(), exponential_loss(), huber_loss()})
    for (double kappa : {1e-300, 1e100})
      EXPECT_TRUE(xi(*loss, u, vector_of({kappa}), vector_of({1})).xi.allFinite());
}

class RobustOfShape : public testing::TestWithParam<std::pair<Index, Index>> {};
const std::pair<Index, Index> kRobustShapes[] = {{5, 1}, {9, 9}, {70, 11}, {13, 33}};
INSTANTIATE_TEST_SUITE_P(Shapes, RobustOfShape, testing::ValuesIn(kRobustShapes));

TEST_P(RobustOfShape, FitsAreStationary) {
  const auto [n, p] = GetParam();
  const Matrix X = gaussian(n, p);
  const Vector y = noisy_signs(X), z = vector_of({0.1, 1, 0.02});
  Vector w = Vector::Ones(n);
  w[1] = 3, w[n - 1] = 0;
  for (const LossPtr& loss : differentiable_losses()) {
    for (const RobustOptions& options : {RobustOptions{false}, RobustOptions{true, w}}) {
      const RobustPath path = robust_path(X, y, *loss, z, options);
      for (const RobustFit& fit : path.fits) expect_stationary(X, y, *loss, fit, options);
      EXPECT_TRUE(close(Robust(X, y, loss, options).fits(z).coefficients[2].topRows(p),
                        path.fits[2].coef, 1e-6));
    }
  }
}

TEST_P(RobustOfShape, AloIsExactForTheSquaredLoss) {
  const auto [n, p] = GetParam();
  const Matrix X = gaussian(n, p), Y = gaussian(n, 2);
  Vector rest = Vector::Ones(n);
  rest[2] = 0;
  const Fit refit = normal_equations(X, Y, rest, 0.3 * n, true);
  const RobustFit fit = robust_fit(X, Y, *squared_loss(), 0.3, {true});
  EXPECT_TRUE(close(fit.loo_scores.row(2), refit.predict(X).row(2), 1e-8));
  const Matrix coef =
      Robust(X, Y, squared_loss(), {true}).loo_coefficients(0.3, indices({2})).coefficients[0];
  EXPECT_TRUE(close(MatrixRef(coef).middleRows(0, p), refit.coef.col(0), 1e-8));
}

TEST(RobustDefaults, TheGridHoldsTheBestZ) {
  const Matrix X = gaussian(60, 8);
  const RobustPath path = robust_path(X, noisy_signs(X), *logistic_loss());
  EXPECT_GT(path.best.z, path.fits.front().z);
  EXPECT_LT(path.best.z, path.fits.back().z);
  for (const RobustFit& fit : path.fits) EXPECT_LE(path.best.loo_loss, fit.loo_loss);
}

TEST(RobustDefaults, AFloatHessianKeepsTheCoefficients) {
  const Matrix X = gaussian(800, 385);
  const Vector y = noisy_signs(X);
  expect_stationary(X, y, *logistic_loss(), robust_fit(X, y, *logistic_loss(), 0.1), {});
}

TEST(RobustReports, TellOfFitsCutShort) {
  const Matrix X = gaussian(40, 3);
  const Vector y = gaussian(40, 1);
  for (const Index steps : {1, 100}) {
    const RobustOptions options{true, {}, steps};
    Report of_threshold;
    huber_threshold(X, y, options, &of_threshold);
    const Report of_coefficients =
        Robust(X, y, huber_loss(0.5), options).loo_coefficients(0.1, indices({2})).report;
    EXPECT_EQ(of_threshold.converged, steps > 1);
    EXPECT_EQ(of_coefficients.converged, steps > 1);
  }
}

TEST(RobustDefaults, TheHuberThresholdIgnoresOutliers) {
  const Matrix X = gaussian(150, 3);
  Vector y = combine(1, times(X, gaussian(3, 1)), 1, gaussian(150, 1));
  y[0] = y[1] = 1e6;
  EXPECT_NEAR(huber_threshold(X, y), kHuberThreshold, 0.35);
  EXPECT_NEAR(robust_scale(vector_of({1, 2, 3, 4, 1e9})), 1.4826, 1e-4);
  EXPECT_THROW(robust_path(X, y, *logistic_loss()), std::invalid_argument);
}

}  // namespace
}  // namespace rmtfast::test
