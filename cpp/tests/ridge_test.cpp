#include "rmtfast/ridge.hpp"

#include "reference.hpp"
#include "rmtfast/forecast.hpp"
#include "rmtfast/moments.hpp"

namespace rmtfast::test {
namespace {

// Uneven, and zero for every seventh row.
Vector uneven_weights(Index n) {
  Vector w(n);
  for (Index i = 0; i < n; ++i) w[i] = 0.5 * ((i + 1) % 7);
  return w;
}

// Long enough for the sweep to interpolate.
Vector long_grid() {
  Vector z(70);
  for (Index k = 0; k < z.size(); ++k) z[k] = 0.01 * std::pow(1.12, k);
  return z;
}

// Compares with refits at the first and last z, for the first and last rows.
void expect_refits(MatrixRef X, MatrixRef Y, const Vector& z, const RidgeOptions& options) {
  const Index n = X.rows(), d = Y.cols();
  const Vector w = options.sample_weight.size() ? options.sample_weight : Vector::Ones(n);
  const Ridge ridge(X, Y, options);
  const RidgeFit fit = ridge.fit(z);
  const Matrix scores = ridge.leave_one_out(z).scores;
  const RidgeCurve curve = ridge_path(ridge, z);
  for (Index k : {Index{0}, z.size() - 1}) {
    const Fit full = normal_equations(X, Y, w, z[k] * w.sum(), options.fit_intercept);
    const MatrixRef held_out = MatrixRef(scores).middleCols(k * d, d);
    EXPECT_TRUE(close(MatrixRef(fit.coef).middleCols(k * d, d), full.coef, 1e-8));
    EXPECT_NEAR(fit.intercept[k * d], full.intercept(0, 0), 1e-8);
    EXPECT_TRUE(close(times(ridge.smoother(X, z[k]).transpose(), Y), full.predict(X), 1e-8));
    for (Index i : {Index{0}, n - 1}) {
      Vector rest = w;
      for (Index j = 0; j < n; ++j)
        if (options.groups.size() ? options.groups[j] == options.groups[i] : j == i) rest[j] = 0;
      const Fit refit = normal_equations(X, Y, rest, z[k] * w.sum(), options.fit_intercept);
      EXPECT_TRUE(close(held_out.middleRows(i, 1), refit.predict(X.middleRows(i, 1)), 1e-7));
    }
    double squares = 0;
    for (Index i = 0; i < n; ++i) squares += w[i] * std::pow(held_out(i, 0) - Y(i, 0), 2);
    EXPECT_NEAR(curve.loo_mse_by_output(k, 0) * w.sum() / squares, 1, 1e-7);
  }
}

class RidgeOfShape : public testing::TestWithParam<std::pair<Index, Index>> {};
const std::pair<Index, Index> kRidgeShapes[] = {{3, 1},   {3, 5},   {9, 9},
                                                {67, 17}, {17, 35}, {530, 3}};
INSTANTIATE_TEST_SUITE_P(Shapes, RidgeOfShape, testing::ValuesIn(kRidgeShapes));

TEST_P(RidgeOfShape, LeavesRowsOutExactly) {
  const auto [n, p] = GetParam();
  const Matrix X = gaussian(n, p), transposed = gaussian(p, n);
  expect_refits(X, gaussian(n, 1), vector_of({0.2}), {});
  expect_refits(transposed.transpose(), gaussian(n, 3), long_grid(), {true, uneven_weights(n)});
}

TEST_P(RidgeOfShape, LeavesGroupsOutExactly) {
  const auto [n, p] = GetParam();
  const Matrix X = gaussian(n, p), Y = gaussian(n, 2);
  expect_refits(X, Y, vector_of({1, 0.1}), {true, uneven_weights(n), cycle(n, 3)});
  expect_refits(X, Y, long_grid(), {false, {}, cycle(n, n / 2 + 1)});
}

TEST_P(RidgeOfShape, DropsRows) {
  const auto [n, p] = GetParam();
  const Matrix X = gaussian(n, p), Y = gaussian(n, 2);
  Vector w = Vector::Ones(n);
  w[1] = 0;
  EXPECT_TRUE(close(Ridge(X, Y, {true}).without(indices({1})).fit(vector_of({0.3})).coef,
                    normal_equations(X, Y, w, 0.3 * (n - 1), true).coef));
}

TEST(RidgePath, DefaultGridHoldsTheMinimum) {
  const Matrix X = gaussian(60, 20);
  const RidgeCurve curve = ridge_path(X, combine(1, times(X, gaussian(20, 1)), 3, gaussian(60, 1)));
  EXPECT_EQ(curve.edge, GridEdge::none);
  EXPECT_LE(curve.best_mse, curve.loo_mse.minCoeff());
}

TEST(RidgePath, FloatsAgreeWithDoubles) {
  for (const auto& [n, p] : {std::pair<Index, Index>{620, 130}, {200, 260}}) {
    const MatrixOf<float> X = gaussian(n, p).cast<float>();
    const Matrix Y = gaussian(n, 1);
    const Vector z = vector_of({0.1, 1, 10});
    const RidgeOptions options{true, uneven_weights(n)};
    EXPECT_TRUE(close(ridge_path(X, Y, z, options).loo_mse,
                      ridge_path(copy_of(X), Y, z, options).loo_mse, 1e-3));
  }
}

// The Gram matrix has no digits left here, so the SVD takes over.
TEST(RidgePath, SurvivesNearlyDependentColumnsOrRows) {
  Matrix X = gaussian(30, 4);
  for (Index i = 0; i < 30; ++i) X(i, 3) = X(i, 2) + 1e-8 * X(i, 3);
  const Vector z = vector_of({1e-26});
  const Matrix coef = gaussian(4, 1), wide_y = times(X.transpose(), times(X, coef));
  const Ridge tall(X, times(X, coef), {true}), wide(X.transpose(), wide_y, {false});
  EXPECT_TRUE(close(tall.fit(z).coef, coef, 1e-5));
  EXPECT_NEAR(tall.leave_one_out(z).leverages.sum(), 5, 1e-5);
  EXPECT_TRUE(close(wide.fit(z).coef, times(X, coef), 1e-5));
  EXPECT_NEAR(ridge_path(wide, z).dof[0], 4, 1e-5);
}

TEST(RidgePath, ChecksItsInput) {
  const Matrix X = gaussian(4, 2), Y = gaussian(4, 1);
  EXPECT_THROW(ridge_path(X, gaussian(3, 1)), std::invalid_argument);
  EXPECT_THROW(ridge_path(X, Y, vector_of({1, -1})), std::invalid_argument);
  EXPECT_THROW(Ridge(X, Y, {false, vector_of({1, 1})}), std::invalid_argument);
  EXPECT_THROW(Ridge(X, Y, {false, {}, indices({0, 1})}), std::invalid_argument);
  EXPECT_THROW(Ridge(X, Y).smoother(Y, 1), std::invalid_argument);
}

TEST(MomentsOfBatches, GiveTheRidgePathOfAllRows) {
  const Matrix X = gaussian(50, 7), Y = gaussian(50, 2);
  const MatrixRef x = X, y = Y;
  const Vector z = vector_of({0.01, 0.1, 1});
  const Moments stray(gaussian(3, 7), gaussian(3, 2));
  Moments moments;
  moments.merge(Moments(x.middleRows(0, 1), y.middleRows(0, 1)));
  moments.merge(stray);
  moments.merge(Moments(x.middleRows(1, 49), y.middleRows(1, 49), {{}, cycle(49, 3)}));
  moments.remove(stray);
  EXPECT_EQ(moments.count(), 50);
  EXPECT_THROW(moments.merge(Moments(Y)), std::invalid_argument);
  for (bool intercept : {false, true}) {
    const std::vector<Matrix> packed = MomentRidge(moments, intercept).pack();
    const MomentRidge ridge = MomentRidge::unpack({packed.begin(), packed.end()});
    const Ridge direct(X, Y, {intercept});
    const auto pass = [&](const Vector& at) {
      return std::vector{ridge.batch_sums(x.middleRows(0, 9), y.middleRows(0, 9), {}, at),
                         ridge.batch_sums(x.middleRows(9, 41), y.middleRows(9, 41), {}, at)};
    };
    EXPECT_TRUE(close(ridge.fit(z).coef, direct.fit(z).coef));
    EXPECT_TRUE(close(ridge.path(z).gcv, ridge_path(direct, z).gcv));
    EXPECT_TRUE(close(ridge.path(z, pass).loo_mse, ridge_path(direct, z).loo_mse));
    EXPECT_TRUE(close(ridge.leave_one_out(X, Y, {}, z).scores, direct.leave_one_out(z).scores));
  }
}

Matrix one_hot(const IndexVector& labels, Index classes) {
  Matrix Y(labels.size(), classes);
  for (Index a = 0; a < classes; ++a)
    for (Index i = 0; i < labels.size(); ++i) Y(i, a) = labels[i] == a;
  return Y;
}

TEST(MomentsOfClasses, RegressTheIndicators) {
  const Matrix X = gaussian(30, 4);
  const Vector w = uneven_weights(30);
  const Moments moments(X, {}, {w, cycle(30, 3)});
  EXPECT_EQ(moments.labels(), (std::vector<Index>{0, 1, 2}));
  EXPECT_TRUE(close(MomentRidge(moments.with_one_hot_targets(), true).fit(vector_of({1})).coef,
                    normal_equations(X, one_hot(cycle(30, 3), 3), w, w.sum(), true).coef));
}

// With unit noise, least squares on n Gaussian rows has a test MSE of 1 + p/(n − p − 1).
TEST(Forecasts, FollowTheLearningCurveOfLeastSquares) {
  const Matrix X = gaussian(200, 20);
  const Ridge pilot(X, combine(1, times(X, gaussian(20, 1)), 1, gaussian(200, 1)), {false});
  const LearningCurve curve(pilot, {false, 1e-4});
  const Forecast result = curve.at(vector_of({60, 200, 800}));
  for (const ForecastPoint& point : result.points) {
    EXPECT_NEAR(point.mse.value / result.floor.mse.value, 1 + 20 / (point.size - 21), 0.03);
    EXPECT_LT(point.mse.lower, point.mse.upper);
  }
  EXPECT_NEAR(result.floor.mse.value, 1, 0.3);
  EXPECT_NEAR(curve.size_for(Metric::mse, result.points[0].mse.value).size.value, 60, 3);
}

TEST(Forecasts, ErrorRatesFallWithMoreSamples) {
  for (const auto& [n, p] : {std::pair<Index, Index>{90, 15}, {45, 50}}) {
    const Matrix Y = one_hot(cycle(n, 3), 3);
    // Drawn one at a time, since compilers differ in the order of a call's arguments.
    const Matrix means = gaussian(3, p), noise = gaussian(n, p);
    const Matrix X = combine(1, noise, 2 / std::sqrt(p), times(Y, means));
    const Forecast result = forecast(Ridge(X, Y, {true}), vector_of({n / 3.0, 1.0 * n}), {true});
    EXPECT_GT(result.points[0].error_rate.value, result.points[1].error_rate.value);
    EXPECT_LT(result.points[0].error_rate.value, 2.0 / 3);
  }
}

}  // namespace
}  // namespace rmtfast::test
