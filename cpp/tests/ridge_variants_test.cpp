// Ridge with a kernel, penalty factors, a gap or streamed outputs, and the forecast in width.
#include "reference.hpp"
#include "rmtfast/features.hpp"
#include "rmtfast/ridge_outputs.hpp"
#include "rmtfast/width.hpp"

namespace rmtfast::test {
namespace {

constexpr double kVariantZ = 0.3;

// Each row's prediction by a refit, with an intercept, that lacks the rows within `gap` of it.
Matrix refit_scores(MatrixRef X, MatrixRef Y, double z, Index gap = 0) {
  const Index n = X.rows();
  Matrix scores(n, Y.cols());
  for (Index i = 0; i < n; ++i) {
    Vector rest(n);
    for (Index j = 0; j < n; ++j) rest[j] = std::abs(i - j) > gap;
    scores.row(i) = normal_equations(X, Y, rest, z * n, true).predict(X.middleRows(i, 1));
  }
  return scores;
}

double refit_mse(MatrixRef X, MatrixRef Y, double z) {
  return combine(1, refit_scores(X, Y, z), -1, Y).squaredNorm() / X.rows();
}

class RidgeVariant : public testing::TestWithParam<Index> {
 protected:
  const Matrix X = gaussian(20, GetParam()), Y = gaussian(20, 3);
  const Vector z = vector_of({kVariantZ});
  RidgeOptions options{true};
};
INSTANTIATE_TEST_SUITE_P(Columns, RidgeVariant, testing::Values(5, 30));

TEST_P(RidgeVariant, LinearKernelIsRidgeOnItsFeatures) {
  options.precomputed_kernel = true;
  const Ridge ridge(times(X, X.transpose()), Y, options);
  const Fit full = normal_equations(X, Y, Vector::Ones(20), kVariantZ * 20, true);
  EXPECT_TRUE(close(times(X.transpose(), ridge.fit(z).coef), full.coef, 1e-9));
  EXPECT_TRUE(close(ridge.leave_one_out(z).scores, refit_scores(X, Y, kVariantZ), 1e-9));
  EXPECT_THROW(ridge_path(gaussian(20, 20), Y, z, options), std::invalid_argument);
}

TEST_P(RidgeVariant, PenaltyFactorsRescaleColumns) {
  options.penalty_factors = Vector::Ones(X.cols());
  options.penalty_factors.head(2) = vector_of({0, 4});
  Matrix scaled = X;
  scaled.col(0) *= 1e6;  // Its penalty is 1e-12 of the others'.
  scaled.col(1) /= 2;
  EXPECT_TRUE(close(Ridge(X, Y, options).leave_one_out(z).scores,
                    refit_scores(scaled, Y, kVariantZ), 1e-9));
}

TEST_P(RidgeVariant, GapLeavesNeighboursOut) {
  options.gap = 2;
  EXPECT_TRUE(
      close(Ridge(X, Y, options).leave_one_out(z).scores, refit_scores(X, Y, kVariantZ, 2), 1e-9));
}

TEST_P(RidgeVariant, StreamedOutputsHaveTheirOwnErrors) {
  const Ridge ridge(X, gaussian(20, 1), options);
  const Matrix errors = held_out_errors(ridge, Y, z).mse;
  EXPECT_TRUE(close(streamed_path(ridge, Y, z).loo_mse_by_output, errors, 1e-9));
  const OutputMinima minima = output_minima(ridge, Y);
  for (Index c = 0; c < Y.cols(); ++c) {
    const MatrixRef y = MatrixRef(Y).middleCols(c, 1);
    EXPECT_NEAR(errors(0, c), refit_mse(X, y, kVariantZ), 1e-9);
    EXPECT_NEAR(minima.mse[c], refit_mse(X, y, minima.z[c]), 1e-7);
  }
}

TEST_P(RidgeVariant, ForecastAtThePilotsWidthIsLeaveOneOut) {
  const Matrix y = combine(1, times(X, gaussian(X.cols(), 1)), 1, gaussian(20, 1));
  const Vector widths = vector_of({static_cast<double>(X.cols())});
  const WidthPoint point = forecast_width(X, y, widths, {false, true}).points[0];
  EXPECT_NEAR(point.mse / refit_mse(X, y, point.z), 1, 1e-9);
  EXPECT_FALSE(point.is_bound);
  EXPECT_THROW(forecast_width(X, y, vector_of({0})), std::invalid_argument);
}

TEST(WidthForecast, MeetsTheMeanOfRealLayers) {
  constexpr Index width = 20, layers = 400;
  const Matrix S = gaussian(100, 8), y = S.col(0).array().sin() + S.col(1).array().abs();
  RandomLayerOptions law{Activation::relu, false, 1, 0.5};
  const WidthPoint point = forecast_width(law, S, y, vector_of({width}), {false, true}).points[0];
  double mean = 0;
  for (law.seed = 0; law.seed < layers; ++law.seed) {
    const Matrix X = features(Layer::random(S.cols(), width, law), S).to_matrix();
    mean += ridge_path(X, y, vector_of({point.z}), {true}).loo_mse[0] / layers;
  }
  EXPECT_NEAR(point.mse / mean, 1, 0.02);
}

}  // namespace
}  // namespace rmtfast::test
