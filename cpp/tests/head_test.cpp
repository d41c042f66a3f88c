// Predictions, probabilities and error rates, and what forecasts by subsamples need.
#include "rmtfast/head.hpp"

#include "forecast/intervals.hpp"
#include "reference.hpp"
#include "rmtfast/columns.hpp"
#include "rmtfast/grid.hpp"
#include "rmtfast/subsamples.hpp"

namespace rmtfast::test {
namespace {

TEST(Head, OneScoreStandsForTwoClasses) {
  const Vector scores = predict(vector_of({-1, 0.5, 2}), vector_of({2}), vector_of({1}));
  EXPECT_TRUE(close(scores, vector_of({-1, 2, 5})));
  EXPECT_EQ(predicted_classes(scores), indices({0, 1, 1}));
  EXPECT_DOUBLE_EQ(error_rate(scores, indices({0, 0, 1}), vector_of({1, 2, 5})), 0.25);
  EXPECT_NEAR(log_probabilities(scores, Link::logistic)(1, 1), -std::log1p(std::exp(-2)), 1e-15);
  EXPECT_THROW(error_rate(scores, indices({0, 2, 1})), std::invalid_argument);
}

// The log-odds of two unit Gaussians at ±1 are 2s.
TEST(Head, CalibrationFindsTheLogOdds) {
  const IndexVector labels = cycle(4000, 2);
  const Vector scores = combine(1, gaussian(4000, 1), 2, labels.cast<double>().eval()).array() - 1;
  EXPECT_NEAR(calibrate(scores, labels).slope, 1, 0.08);
}

TEST(Head, WrappersKeepXSparse) {
  const Index starts[] = {0, 1, 1, 2}, columns[] = {40, 3};
  const double values[] = {5, 7};
  const Data X = standardised(Data::sparse(3, 50, starts, columns, values), Vector::Ones(50),
                              Vector::Constant(50, 2))
                     .select_rows(indices({2, 0}));
  const Matrix coef = gaussian(50, 2);
  EXPECT_TRUE(X.is_sparse());
  EXPECT_TRUE(close(predict(X, coef), times(X.to_matrix(), coef)));
}

TEST(Grid, WidensUntilItHoldsEachMinimum) {
  std::vector<double> seen;
  explore_grid(vector_of({1, 10, 100}), [&](const Vector& z) {
    seen.insert(seen.end(), z.begin(), z.end());
    const Vector losses = 1 + (z / 1e-3).array().log().square();
    return Ratings{-losses, losses};
  });
  EXPECT_NEAR(*std::min_element(seen.begin(), seen.end()), 1e-4, 1e-12);
  EXPECT_NEAR(*std::max_element(seen.begin(), seen.end()), 100, 1e-9);
}

// From the tables.
TEST(Subsamples, StudentsQuantiles) {
  EXPECT_NEAR(sample::student_quantile(0.95, 1), 6.313752, 1e-6);
  EXPECT_NEAR(sample::student_quantile(0.975, 4), 2.776445, 1e-6);
  EXPECT_NEAR(sample::student_quantile(0.95, 29), 1.699127, 1e-6);
}

TEST(Subsamples, MoreRowsHelpANoisyFit) {
  const Matrix X = gaussian(80, 15), y = combine(1, times(X, gaussian(15, 1)), 1, gaussian(80, 1));
  const RobustFit best = robust_path(X, y, *huber_loss()).best;
  const SubsampleErrors errors =
      measure_subsamples({X, y, {}, huber_loss(), {}, best.z, true, best.loo_scores});
  EXPECT_GT(forecast(errors, vector_of({320})).points[0].mse_gain.value, 0);
}

}  // namespace
}  // namespace rmtfast::test
