#include "reference.hpp"
#include "rmtfast/ridge.hpp"
#include "solvers/lanczos/lanczos.hpp"

namespace rmtfast::test {
namespace {

TEST(Lanczos, SolvesEveryShiftWhetherOrNotItKeepsItsBasis) {
  const Matrix A = gaussian(40, 25), K = times(A, A.transpose()), B = gaussian(40, 3);
  const auto run = [&](double room) {
    const auto product = [&](const Block<double>& v, Block<double>& Kv) {
      Kv = Block<double>(times(K, v.to_matrix()));
    };
    return lanczos::Lanczos<double>(product, Block<double>(B), room, 0);
  };
  const Vector z = vector_of({100, 3, 0.1});
  const lanczos::Goal goal{1e-10, false, 1e-6, 200};
  const auto kept = run(1e9).solve(z, goal), repeated = run(0).solve(z, goal);
  const Matrix each = run(0).solve_each(z, goal).to_matrix();
  for (Index k = 0; k < 3; ++k) {
    const Matrix expected = times(inverse(combine(1 / z[k], K, 1, identity(40))), B);
    EXPECT_TRUE(close(kept[k].to_matrix(), expected, 1e-9));
    EXPECT_TRUE(close(repeated[k].to_matrix(), kept[k].to_matrix(), 0));
    EXPECT_TRUE(close(each.col(k), expected.col(k), 1e-9));
  }
  EXPECT_THROW(run(0).solve(z, {1e-10, false, 1e-6, 5}), lanczos::OutOfReach);
}

TEST(IterativeRidge, EqualsTheNormalEquationsOrSaysThatItCannot) {
  const Matrix X = gaussian(30, 45), Y = gaussian(30, 2);
  RidgeOptions options;
  options.method = SolverMethod::iterative;
  const Ridge ridge(X, Y, options);
  const RidgeCurve curve = ridge_path(ridge, vector_of({0.1, 1}));
  EXPECT_EQ(curve.method, SolverMethod::iterative);
  EXPECT_TRUE(close(curve.loo_mse, ridge_path(X, Y, curve.z).loo_mse, 1e-6));
  const Fit expected = normal_equations(X, Y, Vector::Ones(30), 3, true);
  EXPECT_TRUE(close(ridge.fit(vector_of({0.1})).coef, expected.coef, 1e-6));
  EXPECT_EQ(ridge.reductions(), 0);

  const RidgeFit refused = ridge.fit(vector_of({1e-30}));
  EXPECT_FALSE(refused.report.converged);
  EXPECT_TRUE(refused.coef.array().isNaN().all());
}

}  // namespace
}  // namespace rmtfast::test
