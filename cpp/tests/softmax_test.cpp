#include "reference.hpp"
#include "rmtfast/softmax_path.hpp"

namespace rmtfast::test {
namespace {

Matrix around_class_means(const IndexVector& labels, Index p) {
  const Matrix means = gaussian(labels.maxCoeff() + 1, p);
  Matrix X = gaussian(labels.size(), p);
  for (Index i = 0; i < X.rows(); ++i)
    for (Index j = 0; j < p; ++j) X(i, j) += means(labels[i], j);
  return X;
}

// The gradient of the mean loss plus z‖B‖² vanishes.
void expect_zero_gradient(MatrixRef X, const IndexVector& labels, const RobustFit& fit,
                          Multiclass loss) {
  const Index n = X.rows(), k = fit.coef.cols();
  Matrix slopes = times(X, fit.coef);
  for (Index i = 0; i < n; ++i) {
    double total = 0;
    for (Index c = 0; c < k; ++c) total += slopes(i, c) = std::exp(slopes(i, c) + fit.intercept[c]);
    for (Index c = 0; c < k; ++c) {
      const double pi = slopes(i, c) / (loss == Multiclass::softmax ? total : 1 + slopes(i, c));
      slopes(i, c) = ((labels[i] == c) - pi) / (2 * fit.z * n);
    }
  }
  EXPECT_TRUE(fit.report.converged) << fit.report.message;
  EXPECT_TRUE(close(fit.coef, times(X.transpose(), slopes), 1e-6));
}

TEST(Softmax, FitsAreStationaryOnTallAndWideData) {
  const IndexVector labels = cycle(16, 4);
  for (const Index p : {3, 20}) {
    const Matrix X = around_class_means(labels, p);
    for (const Multiclass loss : {Multiclass::softmax, Multiclass::one_against_rest}) {
      const RobustPath path = softmax_path(X, labels, vector_of({0.05, 0.5}), {true}, loss);
      expect_zero_gradient(X, labels, path.best, loss);
      const RobustFit fit = softmax_fit(X, labels, 0.5, {true}, loss);
      expect_zero_gradient(X, labels, fit, loss);
      EXPECT_NEAR(fit.loo_loss, path.fits[1].loo_loss, 1e-2 * fit.loo_loss);
    }
  }
}

// So many classes take blocks.
TEST(Softmax, BlocksReachTheMinimum) {
  const IndexVector labels = cycle(180, 90);
  const Matrix X = around_class_means(labels, 2);
  const RobustFit fit = softmax_fit(X, labels, 0.01, {true});
  expect_zero_gradient(X, labels, fit, Multiclass::softmax);
  EXPECT_GT(fit.loo_loss, fit.train_loss);
}

TEST(Softmax, AGroupIsScoredAsRowsOfNoWeightAre) {
  const IndexVector labels = cycle(18, 3);
  const Matrix X = around_class_means(labels, 2);
  RobustOptions grouped{true}, weighted{true};
  grouped.groups = cycle(18, 2);
  weighted.sample_weight = grouped.groups.cast<double>();
  const Matrix scores = softmax_fit(X, labels, 0.1, grouped).loo_scores;
  const Matrix expected = softmax_fit(X, labels, 0.2, weighted).loo_scores;
  EXPECT_TRUE(close(scores.row(4), expected.row(4), 1e-4));
}

TEST(Softmax, RefusesBadLabels) {
  const Matrix X = gaussian(4, 2);
  for (const IndexVector& labels :
       {indices({0, 1, 0}), indices({0, 2, 0, 2}), indices({0, -1, 0, 1}), indices({0, 0, 0, 0})})
    EXPECT_THROW(softmax_path(X, labels), std::invalid_argument);
}

}  // namespace
}  // namespace rmtfast::test
