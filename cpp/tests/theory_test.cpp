#include "reference.hpp"
#include "rmtfast/confusion.hpp"
#include "rmtfast/equivalent.hpp"
#include "rmtfast/feature_mixture.hpp"
#include "rmtfast/ridge_theory.hpp"
#include "rmtfast/robust_path.hpp"
#include "rmtfast/robust_theory.hpp"
#include "rmtfast/spectrum.hpp"

namespace rmtfast::test {
namespace {

const double kHalfTurn = std::acos(-1.0);

Mixture white(Index p, double n) {
  return Mixture::isotropic(Matrix(Matrix::Zero(1, p)), vector_of({1}), vector_of({n}));
}

// The same k classes in each way of holding them, as far as that way allows.
std::vector<Mixture> every_kind(Index k, Index p) {
  const Matrix means = gaussian(k, p) / std::sqrt(p);
  Matrix variances = gaussian(k, p);
  for (Index i = 0; i < variances.size(); ++i) variances(i) = 0.5 + std::abs(variances(i));
  Vector counts(k), scales(k);
  std::vector<Matrix> covariances;
  for (Index a = 0; a < k; ++a) {
    counts[a] = 10 + p * (a + 1), scales[a] = 1 + a;
    covariances.push_back(positive_definite(p));
  }
  return {Mixture::dense(means, {covariances.begin(), covariances.end()}, counts),
          Mixture::diagonal(means, variances, counts), Mixture::isotropic(means, scales, counts),
          Mixture::shared(means, covariances[0], counts, scales)};
}

Matrix second_moment(const Mixture& mixture, Index a) {
  const MatrixRef mean = mixture.means().middleRows(a, 1);
  return combine(1, mixture.covariance(a), 1, times(mean.transpose(), mean));
}

class MixtureOfShape : public testing::TestWithParam<std::pair<Index, Index>> {};
const std::pair<Index, Index> kMixtureShapes[] = {{1, 1}, {2, 1}, {1, 5}, {2, 17}, {3, 6}, {3, 67}};
INSTANTIATE_TEST_SUITE_P(Shapes, MixtureOfShape, testing::ValuesIn(kMixtureShapes));

TEST_P(MixtureOfShape, DeltaIsTheFixedPoint) {
  const auto [k, p] = GetParam();
  for (const Mixture& mixture : every_kind(k, p)) {
    const auto equivalent = deterministic_equivalent(mixture, vector_of({2, 0.05}));
    ASSERT_TRUE(equivalent.report.converged);
    Matrix sum = 0.05 * identity(p);
    for (Index a = 0; a < k; ++a) {
      const double weight = mixture.shares()[a] / (1 + equivalent.delta(1, a));
      sum = combine(1, sum, weight, second_moment(mixture, a));
    }
    const Matrix Q = inverse(sum);
    EXPECT_TRUE(close(equivalent_matrix(mixture, 0.05).matrix, Q, 1e-9));
    EXPECT_NEAR(times(second_moment(mixture, k - 1), Q).trace() / mixture.total_count(),
                equivalent.delta(1, k - 1), 1e-9);

    VectorOf<Complex> z(1);
    z[0] = {0.05, 1e-11};
    EXPECT_NEAR(complex_deterministic_equivalent(mixture, z).stieltjes[0].real(), Q.trace() / p,
                1e-8);
    EXPECT_NEAR(equivalent_matrix(mixture, z[0]).matrix(p - 1, 0).real(), Q(p - 1, 0), 1e-8);
  }
}

// Two asymptotic derivations, which differ in terms of order 1/n.
TEST_P(MixtureOfShape, TheTheoriesAgreeOnTheSquaredLoss) {
  const auto [k, p] = GetParam();
  const Vector z = vector_of({0.1, 1}), targets = gaussian(k, 1);
  for (const Mixture& mixture : every_kind(k, p)) {
    const RidgeTheory ridge = ridge_theory(mixture, z, {targets});
    const RobustTheory robust = robust_theory(mixture, *squared_loss(), targets, z);
    ASSERT_TRUE(ridge.report.converged && robust.report.converged);
    EXPECT_TRUE(close(robust.test_loss, ridge.test_mse, 1 / mixture.total_count()));
    EXPECT_TRUE(close(robust.train_loss, ridge.train_mse, 1 / mixture.total_count()));
  }
}

TEST(Theory, InterpolationKeepsTheCurve) {
  for (const Mixture& mixture : every_kind(3, 5)) {
    const RidgeTheory quick = ridge_theory(mixture, {}, {{}, true, true});
    const RidgeTheory exact = ridge_theory(mixture, quick.z, {{}, true, true, false});
    EXPECT_TRUE(close(quick.score_cov, exact.score_cov, 1e-8));
    EXPECT_LE(best_ridge(mixture, quick.z, quick.test_mse, {{}, true, true}).test_mse,
              exact.test_mse.minCoeff() + 1e-8);
  }
}

// For white inputs the best z is σ²p/(n‖β‖²).
TEST(Theory, FindsTheKnownBestZOfALinearModel) {
  const LinearTargets targets{Vector::Constant(50, 0.2)};
  EXPECT_NEAR(robust_theory(white(50, 100), *squared_loss(), targets).best_z, 0.25, 0.005);
}

TEST(Theory, HuberResistsHeavyTails) {
  const LinearTargets targets{Vector::Constant(20, 0.2), {1, 3, 0.1, 10, 1}, 0.5};
  const auto excess = [&](const LossPtr& loss) {
    return robust_theory(white(20, 80), *loss, targets, vector_of({0.05}), {true}).excess_mse[0];
  };
  EXPECT_LT(excess(huber_loss()), excess(squared_loss()));
  EXPECT_LT(excess(absolute_loss()), excess(squared_loss()));
}

TEST(Theory, PredictsALogisticFit) {
  Matrix means = Matrix::Zero(2, 60);
  means(0, 0) = -1, means(1, 0) = 1;
  const Mixture mixture = Mixture::isotropic(means, vector_of({1, 1}), vector_of({150, 150}));
  const Vector targets = vector_of({-1, 1}), z = vector_of({0.05});
  const Mixture::Sample sample = mixture.sample(1);
  Vector y(300);
  for (Index i = 0; i < 300; ++i) y[i] = targets[sample.labels[i]];
  const RobustFit fit = robust_fit(sample.X, y, *logistic_loss(), z[0], {false});
  const RobustTheory law = robust_theory(mixture, *logistic_loss(), targets, z);
  const HeadQuality seen =
      head_quality(mixture, *logistic_loss(), targets, fit.coef, fit.intercept);
  EXPECT_NEAR(seen.error_rate[0], law.error_rate[0], 0.03);
  EXPECT_NEAR(robust_theory(mixture, *hinge_loss(), targets, z).error_rate[0], law.error_rate[0],
              0.03);

  const Vector mean =
      robust_coef_mean(mixture, targets, z[0], law.eta.row(0), law.theta.row(0), false);
  const Matrix cov = robust_coef_cov(mixture, z[0], law.theta.row(0), law.rho.row(0));
  EXPECT_NEAR(mean[0], law.score_mean(0, 1), 1e-8);
  EXPECT_NEAR(std::sqrt(mean.squaredNorm() + cov.trace()), law.score_std(0, 1), 0.02);
}

TEST(Mixtures, SamplesGiveBackTheirMoments) {
  for (const Mixture& mixture : every_kind(2, 3)) {
    const Mixture::Sample sample = mixture.with_counts(vector_of({3000, 3000})).sample(0);
    const Mixture estimate = Mixture::from_samples(sample.X, sample.labels);
    EXPECT_TRUE(close(estimate.means(), mixture.means(), 0.12));
    EXPECT_TRUE(close(estimate.covariance(1), mixture.covariance(1), 0.12));
  }
  const Matrix indefinite = -identity(2);
  EXPECT_THROW(Mixture::shared(gaussian(1, 2), indefinite, vector_of({5})), std::invalid_argument);
  EXPECT_THROW(white(2, -1), std::invalid_argument);
}

TEST(Mixtures, ReluFeaturesHaveTheArcCosineKernel) {
  const Layer layer = Layer::random(4, 9);
  const Matrix gram = times(layer.weights(), layer.weights().transpose());
  const Matrix moment = second_moment(feature_mixture(layer, white(4, 10)), 0);
  for (Index j = 1; j < 9; ++j) {
    const double norms = std::sqrt(gram(0, 0) * gram(j, j)), t = std::acos(gram(0, j) / norms);
    EXPECT_NEAR(moment(0, j),
                norms * (std::sin(t) + (kHalfTurn - t) * std::cos(t)) / (2 * kHalfTurn), 1e-11);
  }
}

TEST(Mixtures, FeatureMomentsMatchQuadrature) {
  const Mixture input = Mixture::isotropic(vector_of({0.3}), vector_of({1}), vector_of({10}));
  const std::pair<Activation, double (*)(double)> activations[] = {
      {Activation::erf, [](double t) { return std::erf(t); }},
      {Activation::tanh, [](double t) { return std::tanh(t); }},
      {Activation::sigmoid, [](double t) { return 1 / (1 + std::exp(-t)); }},
      {Activation::abs, [](double t) { return std::abs(t); }},
      {Activation::cos, [](double t) { return std::cos(t); }}};
  for (const auto& [activation, sigma] : activations) {
    double sum = 0;
    for (double t = -9; t < 9; t += 1e-3)
      sum += sigma(t + 0.3) * sigma(1 - 2 * (t + 0.3)) * std::exp(-t * t / 2);
    const Layer layer(vector_of({1, -2}), vector_of({0, 1}), activation);
    EXPECT_NEAR(second_moment(feature_mixture(layer, input), 0)(0, 1),
                sum * 1e-3 / std::sqrt(2 * kHalfTurn), 1e-6);
  }
}

TEST(Confusion, FollowsTheNormalLawAndSymmetry) {
  const Vector signs = vector_of({-1, 1});
  EXPECT_NEAR(gaussian_confusion(signs, vector_of({1, 1}), signs)(0, 1),
              std::erfc(std::sqrt(0.5)) / 2, 1e-14);
  const Matrix zero = Matrix::Zero(3, 3), stacked = identity(3).replicate(3, 1);
  EXPECT_NEAR(gaussian_confusion(zero, stacked, identity(3))(1, 2), 1.0 / 3, 3e-3);
}

TEST(Spectra, WhiteNoiseFollowsMarchenkoPastur) {
  for (double ratio : {0.25, 4.0}) {
    const Spectrum spectrum(white(40, 40 / ratio));
    const double a = std::pow(1 - std::sqrt(ratio), 2), b = std::pow(1 + std::sqrt(ratio), 2);
    EXPECT_TRUE(close(spectrum.support().transpose(), vector_of({a, b}), 1e-7));
    EXPECT_NEAR(spectrum.atom(), std::max(0.0, 1 - 1 / ratio), 1e-12);
    EXPECT_NEAR(spectrum.density(vector_of({2})).values[0],
                std::sqrt((b - 2) * (2 - a)) / (4 * kHalfTurn * ratio), 1e-6);
  }
}

TEST(Spectra, AStrongMeanMakesASpike) {
  Matrix mean = Matrix::Zero(1, 400);
  mean(0, 0) = 2;
  const Spectrum spectrum(Mixture::isotropic(mean, vector_of({1}), vector_of({800})));
  ASSERT_EQ(spectrum.spikes().size(), 1u);
  EXPECT_NEAR(spectrum.spikes()[0].location, 5 * (1 + 0.5 / 4), 0.01);
}

TEST(Spectra, QuantilesInvertTheCdf) {
  const Vector levels = vector_of({0.2, 0.7});
  for (const Mixture& mixture : every_kind(3, 8)) {
    const Spectrum spectrum(mixture);
    ASSERT_TRUE(spectrum.report().converged) << spectrum.report().message;
    EXPECT_TRUE(close(spectrum.cdf(spectrum.quantile(levels).values).values, levels, 1e-5));
  }
}

}  // namespace
}  // namespace rmtfast::test
