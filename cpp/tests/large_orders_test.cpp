// What keeps BLAS and LAPACK within their limits.
#include <utility>

#include "linalg/blas_table.hpp"
#include "linalg/lapack.hpp"
#include "linalg/tridiagonal_eigen.hpp"
#include "linalg/workspace.hpp"
#include "reference.hpp"

namespace rmtfast::test {
namespace {

linalg::fortran::syrk<float>* whole_ssyrk;
int largest_ssyrk;

template <class... Rest>
void recording_ssyrk(const char* triangle, const char* transposed, int* order, Rest... rest) {
  largest_ssyrk = std::max(largest_ssyrk, *order);
  whole_ssyrk(triangle, transposed, order, rest...);
}

TEST(LargeOrders, SyrkGoesByTiles) {
  constexpr Index order = 4099;
  MatrixOf<float> A(order, 2), C(order, order);
  linalg::copy<double, float>(gaussian(order, 2), A);
  whole_ssyrk = linalg::blas_table().ssyrk;
  linalg::blas_table().ssyrk = recording_ssyrk;
  for (const View<float> out : {View<float>(C), View<float>(C).transpose()}) {
    std::fill_n(C.data(), C.size(), 1.f);
    linalg::syrk<float>(2, A, 3, out);
    double error = 0;
    for (Index j = 0; j < order; j += 23) {
      for (Index i = 0; i < order; ++i) {
        const double expected = i < j ? 1 : 3 + 2 * (A(i, 0) * A(j, 0) + A(i, 1) * A(j, 1));
        error = std::max(error, std::abs(out(i, j) - expected));
      }
    }
    EXPECT_LT(error, 1e-5);
  }
  linalg::blas_table().ssyrk = whole_ssyrk;
  EXPECT_LT(largest_ssyrk, order);
}

// For a lower triangle of ones, (LᵀL)_ij counts the rows from i on.
TEST(LargeOrders, TriangularGramGoesByHalves) {
  constexpr Index order = 3075;
  Matrix L(order, order);
  std::fill_n(L.data(), L.size(), 1.0);
  linalg::lower_gram(L);
  Index wrong = 0;
  for (Index j = 0; j < order; j += 29)
    for (Index i = 0; i < order; ++i) wrong += L(i, j) != (i < j ? 1 : order - i);
  EXPECT_EQ(wrong, 0);
}

// The last orders that pass are those at which LAPACK's own query still gives enough.
TEST(LargeOrders, WorkspacesThatOverflowAreRefused) {
  int order = 26'753, query = -1, info = 0, integers = 0;
  double size = 0, unused = 0;
  linalg::blas_table().dgesdd("S", &order, &order, &unused, &order, &unused, &unused, &order,
                              &unused, &order, &size, &query, &integers, &info, 1);
  EXPECT_GE(size, 3.0 * order * order);
  EXPECT_NO_THROW(linalg::require_svd_size(order, order));
  EXPECT_THROW(linalg::require_svd_size(order + 1, order + 1), std::invalid_argument);
  EXPECT_THROW(linalg::require_svd_size(24'000, 50'000), std::invalid_argument);

  order = 32'766;
  linalg::blas_table().dsyevd("V", "L", &order, &unused, &order, &unused, &size, &query, &integers,
                              &query, &info, 1, 1);
  EXPECT_GE(size, 2.0 * order * order);
  EXPECT_NO_THROW(linalg::require_symmetric_eigenvectors(order));
  const View<double> never_read(nullptr, order + 1, order + 1, 1, order + 1);
  EXPECT_THROW(linalg::symmetric_eigen(never_read, true), std::invalid_argument);

  Matrix vectors;
  EXPECT_NO_THROW(linalg::require_tridiagonal_eigenvectors(46'338));
  EXPECT_THROW(linalg::tridiagonal_eigen({Vector::Ones(46'339), Vector::Ones(46'338)}, vectors),
               std::invalid_argument);
}

TEST(OldLapack, RowsJoinAQrFactorWithoutTpqrt) {
  const Matrix A = gaussian(9, 5), B = gaussian(2, 5);
  Matrix R = identity(5);
  const auto tpqrt = std::exchange(linalg::blas_table().dtpqrt, nullptr);
  for (Matrix rows : {A, B}) linalg::append_rows_to_qr(R, rows);
  linalg::blas_table().dtpqrt = tpqrt;
  const Matrix gram = combine(1, times(A.transpose(), A), 1, times(B.transpose(), B));
  EXPECT_TRUE(close(times(R.transpose(), R), combine(1, identity(5), 1, gram)));
}

}  // namespace
}  // namespace rmtfast::test
