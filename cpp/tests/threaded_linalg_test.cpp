// Linear algebra at orders that are shared out as tasks, checked on random vectors.
#include "linalg/by_tasks.hpp"
#include "linalg/lapack.hpp"
#include "linalg/symmetric_product.hpp"
#include "linalg/triangular.hpp"
#include "linalg/tridiagonal.hpp"
#include "reference.hpp"
#include "rmtfast/execution.hpp"

namespace rmtfast::test {
namespace {

Matrix random_symmetric(Index order, double shift) {
  Matrix S = gaussian(order, order);
  for (Index j = 0; j < order; ++j) {
    S(j, j) += shift;
    for (Index i = 0; i < j; ++i) S(i, j) = S(j, i);
  }
  return S;
}

Matrix lower_part(Matrix A, double above) {
  for (Index j = 0; j < A.cols(); ++j) std::fill_n(&A(0, j), j, above);
  return A;
}

class OnThreads : public testing::TestWithParam<int> {
  const ScopedExecution scope_{{GetParam()}};
};
INSTANTIATE_TEST_SUITE_P(Counts, OnThreads, testing::Values(1, 2));

TEST_P(OnThreads, ReflectorsGiveASimilarTridiagonalMatrix) {
  // One past a block of columns; whole blocks; and two tasks.
  for (const Index p : {97, 128, 371}) {
    Matrix S = random_symmetric(p, 0), W(p, p), T = Matrix::Zero(p, p);
    for (Index i = 1; i < p; ++i) S(i, 0) = S(0, i) = 0;  // The first reflector is I.
    Matrix A = lower_part(S, NAN);
    const linalg::Tridiagonal found = linalg::reduce_to_tridiagonal<double>(A, W);
    for (Index j = 0; j < p; ++j) T(j, j) = found.diagonal[j];
    for (Index j = 1; j < p; ++j) T(j, j - 1) = T(j - 1, j) = found.off_diagonal[j - 1];
    const Matrix x = gaussian(p, 1), Wx = times(W, x);
    EXPECT_TRUE(close(times(W.transpose(), Wx), x));
    EXPECT_TRUE(close(times(S, Wx), times(W, times(T, x))));
  }
}

TEST_P(OnThreads, ProductsWithVectorsReadOnlyTheLowerTriangle) {
  for (const Index p : {1, 4, 5, 13, 371}) {
    const Matrix S = random_symmetric(p, 0), A = lower_part(S, NAN), L = lower_part(S, 0);
    const Matrix x = gaussian(p, 2);
    EXPECT_TRUE(close(linalg::symmetric_product(A, x.col(0)), times(S, x.col(0))));
    Matrix y = x, transposed = x;
    linalg::apply_triangle(A, y);
    linalg::apply_transposed_triangle(A, transposed);
    EXPECT_TRUE(close(y, times(L, x)));
    EXPECT_TRUE(close(transposed, times(L.transpose(), x)));
  }
}

TEST_P(OnThreads, RoundsOfTasksCoverEachProduct) {
  constexpr Index p = 1031, terms = 66;
  const Matrix A = gaussian(p, terms), B = gaussian(terms, terms), x = gaussian(p, 1);
  Matrix C = Matrix::Zero(p, p);
  linalg::syrk_by_tasks<double>(1, A, 1, C);
  linalg::mirror_lower(C);
  const Matrix along = times(A.transpose(), x);
  EXPECT_TRUE(close(times(C, x), times(A, along)));
  Matrix small = identity(terms);
  linalg::syrk_by_tasks<double>(2, A.transpose(), 3, small);
  linalg::mirror_lower(small);
  EXPECT_TRUE(close(small, combine(2, times(A.transpose(), A), 3, identity(terms))));
  const Matrix AB = linalg::product_by_tasks<double>(A, B);
  EXPECT_TRUE(close(times(AB.transpose(), x), times(B.transpose(), along)));
  Matrix LA = copy_of(A.transpose());
  linalg::trmm_by_tasks<double>(linalg::Triangle::lower, B, LA);
  EXPECT_TRUE(close(times(LA, x), times(lower_part(B, 0), along)));
}

TEST_P(OnThreads, CholeskyFactorsADefiniteMatrixAndNoOther) {
  constexpr Index p = 541;
  const Matrix S = random_symmetric(p, 60), x = gaussian(p, 1);  // Its eigenvalues are 60 ± 47.
  MatrixOf<float> A = S.cast<float>(), indefinite = A;
  ASSERT_TRUE(linalg::cholesky<float>(A));
  const Matrix L = lower_part(copy_of(View<const float>(A)), 0);
  EXPECT_TRUE(close(times(L, times(L.transpose(), x)), times(S, x), 1e-5));
  indefinite(p - 1, p - 1) = 1;
  EXPECT_FALSE(linalg::cholesky<float>(indefinite));
}

}  // namespace
}  // namespace rmtfast::test
