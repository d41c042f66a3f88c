#include "linalg/lapack.hpp"
#include "linalg/tridiagonal_eigen.hpp"
#include "linalg/zolotarev.hpp"
#include "reference.hpp"
#include "search/bracketed.hpp"

namespace rmtfast::test {
namespace {

// A matrix in one of the storage orders, in a buffer that ends at its last entry.
enum class Order { columns, rows, padded_columns, padded_rows, strided };
constexpr Order kOrders[] = {Order::columns, Order::rows, Order::padded_columns, Order::padded_rows,
                             Order::strided};

template <class T = double>
struct Stored {
  Stored(MatrixRef A, Order order) {
    const Index m = A.rows(), n = A.cols();
    const Index strides[][2] = {{1, m}, {n, 1}, {1, m + 3}, {n + 3, 1}, {2, 2 * m + 1}};
    const auto [down, across] = strides[static_cast<int>(order)];
    buffer.resize(A.size() ? (m - 1) * down + (n - 1) * across + 1 : 0);
    view = {buffer.data(), m, n, down, across};
    for (Index j = 0; j < n; ++j)
      for (Index i = 0; i < m; ++i) view(i, j) = static_cast<T>(A(i, j));
  }
  std::vector<T> buffer;
  View<T> view;
};

Matrix lower_part(MatrixRef A) {
  Matrix L = copy_of(A);
  for (Index j = 0; j < A.cols(); ++j)
    for (Index i = 0; i < j; ++i) L(i, j) = 0;
  return L;
}

Matrix diagonal_of(const Vector& values) {
  Matrix D = identity(values.size());
  for (Index i = 0; i < values.size(); ++i) D(i, i) = values[i];
  return D;
}

template <class T>
void check_gemm(double tolerance) {
  const Index shapes[][3] = {{1, 1, 1}, {4, 3, 1}, {1, 3, 4}, {4, 1, 3},
                             {5, 4, 3}, {0, 2, 3}, {3, 0, 2}, {3, 2, 0}};
  for (const auto& [m, k, n] : shapes) {
    const Matrix A = gaussian(m, k), B = gaussian(k, n), C = gaussian(m, n);
    const Matrix expected = combine(2, times(A, B), -1, C);
    for (Order a : kOrders) {
      for (Order b : kOrders) {
        for (Order c : {Order::columns, Order::padded_rows}) {
          Stored<T> out(C, c);
          linalg::gemm<T>(2, Stored<T>(A, a).view, Stored<T>(B, b).view, -1, out.view);
          ASSERT_TRUE(close(copy_of(out.view), expected, tolerance)) << m << k << n;
        }
      }
    }
  }
}

TEST(Blas, GemmInEveryOrderAndDegenerateShape) {
  check_gemm<double>(1e-13);
  check_gemm<float>(1e-5);
}

TEST(Blas, SymmetricAndTriangularProducts) {
  for (Index n : {1, 2, 7}) {
    for (Index k : {0, 1, 3}) {
      const Matrix S = positive_definite(n), L = lower_part(S), B = gaussian(n, k);
      for (Order a : kOrders) {
        for (Order b : {Order::columns, Order::rows, Order::padded_columns}) {
          SCOPED_TRACE(testing::Message() << n << " " << k << " " << int(a) << " " << int(b));
          Stored gram(S, b), product(B, b), solved(B, b);
          linalg::syrk(1, Stored(B, a).view, 2, gram.view);
          linalg::mirror_lower(gram.view);
          EXPECT_TRUE(close(gram.view, combine(1, times(B, B.transpose()), 2, S)));
          linalg::symm(1, Stored(L, a).view, B, 0, product.view);
          EXPECT_TRUE(close(product.view, times(S, B)));
          linalg::trmm(linalg::Triangle::lower, Stored(S, a).view, solved.view);
          EXPECT_TRUE(close(solved.view, times(L, B)));
          linalg::trsm(linalg::Triangle::lower, Stored(S, a).view, solved.view);
          EXPECT_TRUE(close(solved.view, B));
        }
      }
    }
  }
}

class Lapack : public testing::TestWithParam<Index> {};
INSTANTIATE_TEST_SUITE_P(Orders, Lapack, testing::Values(1, 2, 3, 33, 70));

TEST_P(Lapack, SolvesAndInverts) {
  const Index n = GetParam();
  const Matrix S = positive_definite(n), B = gaussian(n, 2), expected = inverse(S);
  Matrix L = S, by_cholesky = B, by_lu = B, inverted = S;
  ASSERT_TRUE(linalg::cholesky(L));
  linalg::cholesky_solve(L, by_cholesky);
  EXPECT_TRUE(close(by_cholesky, times(expected, B)));
  linalg::invert_lower(L);
  linalg::lower_gram(L);
  linalg::mirror_lower(L);
  EXPECT_TRUE(close(L, expected));
  ASSERT_TRUE(linalg::solve(S, by_lu));
  EXPECT_TRUE(close(by_lu, by_cholesky));
  ASSERT_TRUE(linalg::invert(inverted));
  EXPECT_TRUE(close(inverted, expected));

  Matrix zero = combine(0, S, 0, S);
  EXPECT_FALSE(linalg::solve(zero, by_lu));
  EXPECT_FALSE(linalg::cholesky(zero));
}

TEST_P(Lapack, FactorsMultiplyBack) {
  const Index n = GetParam();
  const Matrix S = positive_definite(n), A = gaussian(n + 2, n), thin = gaussian(n, 1);
  Matrix V = S, Q = A;
  const Vector values = linalg::symmetric_eigen(V, true);
  EXPECT_TRUE(close(times(S, V), times(V, diagonal_of(values))));
  linalg::orthonormalise(Q);
  EXPECT_TRUE(close(times(Q, times(Q.transpose(), A)), A));
  for (const Matrix& M : {A, copy_of(A.transpose())}) {
    const linalg::Svd svd = linalg::svd(M);
    EXPECT_TRUE(close(times(times(svd.U, diagonal_of(svd.values)), svd.Vt), M));
  }
  Matrix R = identity(n), rows = A;
  linalg::append_rows_to_qr(R, rows);
  EXPECT_TRUE(close(times(R.transpose(), R), combine(1, identity(n), 1, times(A.transpose(), A))));
  const Matrix rank_one = times(thin, thin.transpose()), F = linalg::semidefinite_factor(rank_one);
  EXPECT_TRUE(close(times(F, F.transpose()), rank_one));
}

TEST_P(Lapack, TridiagonalFormGivesEveryResolvent) {
  const Index n = GetParam();
  const Matrix S = positive_definite(n), B = gaussian(n, 2);
  Matrix A = S, W(n, n), V;
  const linalg::Tridiagonal T = linalg::reduce_to_tridiagonal<double>(A, W);
  const Vector z = vector_of({0.1, 3});
  const linalg::ShiftedFactors factors(T, z);
  const Matrix solved = times(W, factors.solve(times(W.transpose(), B)));
  for (Index k = 0; k < 2; ++k) {
    const Matrix Q = inverse(combine(1, S, z[k], identity(n)));
    EXPECT_TRUE(close(MatrixRef(solved).middleCols(2 * k, 2), times(Q, B)));
    EXPECT_NEAR(factors.traces()[k], Q.trace(), 1e-10);
  }
  const Vector values = linalg::tridiagonal_eigen(T, V);
  EXPECT_TRUE(close(times(S, times(W, V)), times(times(W, V), diagonal_of(values))));
  EXPECT_LE(linalg::eigenvalue_range(T).lower, values[0] * (1 + 1e-12));
  EXPECT_GE(linalg::eigenvalue_range(T).upper, values[n - 1] * (1 - 1e-12));
}

TEST(Skeleton, FewNodesSpanALongGrid) {
  Vector z(200);
  for (Index k = 0; k < z.size(); ++k) z[k] = 1e-3 * std::pow(1.07, k);
  const linalg::Skeleton skeleton = linalg::skeleton(z, {0.01, 10}, 1e-10);
  EXPECT_LT(skeleton.nodes.size(), 60);
  for (Index k = 0; k < z.size(); k += 7) {
    double sum = 0;
    for (Index j = 0; j < skeleton.nodes.size(); ++j)
      sum += skeleton.weights(j, k) / (0.3 + skeleton.nodes[j]);
    EXPECT_NEAR(sum * (0.3 + z[k]), 1, 1e-10);
  }
}

TEST(ScalarSearch, FindsRootsAndMinima) {
  const auto f = [](double x) { return std::cos(x); };
  EXPECT_NEAR(search::find_root(f, {1, f(1)}, {2, f(2)}, 1e-12), std::acos(0.0), 1e-11);
  EXPECT_NEAR(search::minimise(f, {2, f(2)}, {3, f(3)}, {5, f(5)}, 1e-6).x, std::acos(-1.0), 1e-5);
}

}  // namespace
}  // namespace rmtfast::test
