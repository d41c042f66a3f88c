#include "data/sparse.hpp"

#include "linalg/blas.hpp"
#include "reference.hpp"

namespace rmtfast::test {
namespace {

// Column 0 is full and far from zero. Each row has two more values, out of order, and some rows
// hold a column twice.
struct SparseRows {
  SparseRows(Index n, Index p) : dense(Matrix::Zero(n, p)) {
    const Matrix draws = gaussian(n, 3);
    for (Index i = 0; i < n; ++i) {
      const Index places[] = {i * 7 % p, 0, i * i % p};
      for (Index k = 0; k < 3; ++k) {
        columns.push_back(places[k]);
        values.push_back(k == 1 ? 0x1p30 + std::round(8 * draws(i, k))
                                : std::round(4 * draws(i, k)));
        dense(i, places[k]) += values.back();
      }
      starts.push_back(values.size());
    }
  }
  Data data() const {
    return Data::sparse(dense.rows(), dense.cols(), starts.data(), columns.data(), values.data());
  }

  Matrix dense;
  std::vector<Index> starts{0}, columns;
  std::vector<double> values;
};

Matrix mirrored(Matrix lower) {
  linalg::mirror_lower(lower);
  return lower;
}

TEST(SparseDesign, ProductsEqualTheDenseOnesUnderCentringAndWeights) {
  const SparseRows X(70, 50);
  IndexVector chosen = cycle(60, 55);
  chosen[3] = 69;
  Design A{X.data().select_rows(chosen), gaussian(50, 1), gaussian(60, 1), 0.5};
  A.centre[0] = 0x1p30 + 0.25;
  A.row_scale[5] = 0;
  Matrix expected(60, 50);
  for (Index i = 0; i < 60; ++i)
    for (Index j = 0; j < 50; ++j)
      expected(i, j) = 0.5 * A.row_scale[i] * (X.dense(chosen[i], j) - A.centre[j]);

  ASSERT_TRUE(SparseDesign::of(A));
  const Matrix B = gaussian(50, 35), C = gaussian(2, 60);
  EXPECT_TRUE(
      close(mirrored(column_gram<double>(A)), times(expected.transpose(), expected), 1e-13));
  EXPECT_TRUE(close(mirrored(row_gram<double>(A)), times(expected, expected.transpose()), 1e-13));
  EXPECT_TRUE(close(multiply(A, B), times(expected, B), 1e-13));
  EXPECT_TRUE(close(multiply_transposed(A, C.transpose()),
                    times(expected.transpose(), C.transpose()), 1e-13));

  const Matrix rotation = gaussian(4, 50);
  Matrix rotated(4, 9);
  SparseDesign::of(A)->map_rows(rotation, 20, rotated);
  EXPECT_TRUE(close(rotated, times(rotation, expected.middleRows(20, 9).transpose()), 1e-13));
}

TEST(SparseDesign, IsOnlyForDataThatAreSparseEnough) {
  const SparseRows narrow(20, 10), wide(20, 40);
  EXPECT_FALSE(SparseDesign::of({narrow.data()}));
  EXPECT_FALSE(SparseDesign::of({wide.dense}));
  EXPECT_TRUE(SparseDesign::of({wide.data()}));
}

}  // namespace
}  // namespace rmtfast::test
