#include "rmtfast/resolvent.hpp"

#include "reference.hpp"

namespace rmtfast::test {
namespace {

void expect_resolvent(const Resolvent& Q, MatrixRef X, double tolerance = 1e-10) {
  const double n = Q.normaliser();
  double logdet;
  const Matrix expected = resolvent_of(X, Q.z(), n), B = gaussian(X.cols(), 2);
  inverse(expected, &logdet);
  EXPECT_TRUE(close(Q.matrix(), expected, tolerance));
  EXPECT_TRUE(close(Q.solve(B), times(expected, B), tolerance));
  EXPECT_NEAR(Q.trace() / expected.trace(), 1, tolerance);
  EXPECT_NEAR(Q.logdet(), logdet, 100 * tolerance);
  EXPECT_NEAR(Q.quadratic_forms(B.transpose())[1] / times(B.transpose(), times(expected, B))(1, 1),
              1, tolerance);

  const Index last = X.rows() - 1;
  const MatrixRef x = X.middleRows(last, 1);
  const Matrix held_out = times(resolvent_of(X.middleRows(0, last), Q.z(), n), x.transpose());
  EXPECT_TRUE(close(Q.loo_vectors().col(last), held_out, tolerance));
  EXPECT_NEAR(Q.loo_forms()[last] * n / times(x, held_out)(0, 0), 1, tolerance);
}

class ResolventOfShape : public testing::TestWithParam<std::pair<Index, Index>> {};
const std::pair<Index, Index> kResolventShapes[] = {{1, 1},   {1, 4},   {4, 1},  {9, 9},
                                                    {70, 33}, {33, 40}, {300, 5}};
INSTANTIATE_TEST_SUITE_P(Shapes, ResolventOfShape, testing::ValuesIn(kResolventShapes));

TEST_P(ResolventOfShape, MatchesTheInverseInEitherOrder) {
  const auto [n, p] = GetParam();
  const Matrix X = gaussian(n, p), transposed = gaussian(p, n);
  expect_resolvent(Resolvent(X, 0.3), X);
  expect_resolvent(Resolvent(transposed.transpose(), 0.3, 7), transposed.transpose());
}

TEST_P(ResolventOfShape, AddsAndRemovesRows) {
  const auto [n, p] = GetParam();
  for (Index extra : {1, 12}) {
    const Matrix all = gaussian(n + extra, p);
    const MatrixRef view = all;
    const Resolvent grown =
        Resolvent(view.middleRows(0, n), 0.3).with_rows(view.middleRows(n, extra));
    expect_resolvent(grown, all);
    expect_resolvent(grown.without(cycle(extra, extra)), view.middleRows(extra, n));
  }
}

TEST(ResolventOfFloats, AgreesWithDoubles) {
  for (const auto& [n, p] : {std::pair<Index, Index>{260, 200}, {200, 260}}) {
    const MatrixOf<float> X = gaussian(n, p).cast<float>();
    const Resolvent single(X, 0.5), full(copy_of(X), 0.5);
    EXPECT_TRUE(close(single.loo_forms(), full.loo_forms(), 1e-3));
    EXPECT_NEAR(single.without(indices({3})).trace(), full.without(indices({3})).trace(), 0.1);
  }
}

TEST(ResolventOfDependentColumns, KeepsLeveragesAtATinyZ) {
  Matrix X = gaussian(20, 4);
  for (Index i = 0; i < 20; ++i) X(i, 3) = 1e-7 * X(i, 3) + X(i, 2);
  const Vector forms = Resolvent(X, 1e-22).loo_forms();
  double rank = 0;
  for (double form : forms) rank += form / (1 + form);
  EXPECT_NEAR(rank, 4, 1e-5);
}

TEST(ResolventInput, IsChecked) {
  Matrix X = gaussian(4, 2);
  EXPECT_THROW(Resolvent(X, 0), std::invalid_argument);
  EXPECT_THROW(Resolvent(Matrix(0, 2), 1), std::invalid_argument);
  EXPECT_THROW(Resolvent(X, 1).solve(X), std::invalid_argument);
  EXPECT_THROW(Resolvent(X, 1).without(indices({4})), std::invalid_argument);
  EXPECT_THROW(Resolvent(X, 1).with_rows(gaussian(1, 3)), std::invalid_argument);
  X(3, 1) = NAN;
  EXPECT_THROW(Resolvent(X, 1), std::invalid_argument);
}

}  // namespace
}  // namespace rmtfast::test
