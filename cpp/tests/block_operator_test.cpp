#include "data/block_operator.hpp"

#include "reference.hpp"

namespace rmtfast::test {
namespace {

// Whole numbers, a fifth of them stored, some as two entries. Column 0 is full, at `level`, and the
// last three columns have one entry or none.
struct Counts {
  Counts(Index n, Index p, double level) : dense(Matrix::Zero(n, p)) {
    const Matrix draws = gaussian(n, p);
    for (Index i = 0; i < n; ++i) {
      const auto store = [&](Index j, double value) {
        columns.push_back(j), values.push_back(value), dense(i, j) += value;
      };
      for (Index j = p - 4; j > 0; --j)
        if (draws(i, j) > 0.8) store(j, std::round(3 * draws(i, j)));
      store(0, level + std::round(4 * draws(i, 0)));
      if (i % 3 == 0) store(1, 2);
      if (i < 2) store(p - 1 - i, 5);
      starts.push_back(values.size());
    }
  }
  Data sparse() const {
    return Data::sparse(dense.rows(), dense.cols(), starts.data(), columns.data(), values.data());
  }

  Matrix dense;
  std::vector<Index> starts{0}, columns;
  std::vector<double> values;
};

template <class T>
void expect_dense_algebra(const Design& design, const Matrix& A, Index width) {
  const double tolerance = std::is_same_v<T, float> ? 2e-5 : 1e-13;
  const auto products = BlockOperator<T>::of(design);
  const Matrix V = gaussian(A.cols(), width), U = gaussian(A.rows(), width), A2 = A.cwiseAbs2();
  Block<T> out(Matrix(gaussian(A.rows() + A.cols(), 80))), work;  // What it held must not show.
  const auto expect = [&](const Matrix& expected) {
    EXPECT_TRUE(close(out.to_matrix(), expected, tolerance)) << "width " << width;
    for (Index c = width; c < out.stride(); ++c) EXPECT_EQ(out.row(out.rows() - 1)[c], 0);
  };
  products->multiply(Block<T>(V), out);
  expect(times(A, V));
  products->multiply_transposed(Block<T>(U), out);
  expect(times(A.transpose(), U));
  products->multiply_squares_transposed(Block<T>(U), out);
  expect(times(A2.transpose(), U));
  products->multiply_row_gram(Block<T>(U), out, work);
  expect(times(A, times(A.transpose(), U)));
  EXPECT_TRUE(close(products->row_squares(), Vector(A2.rowwise().sum()), tolerance));
}

void expect_every_form(Index n, Index p, double level, std::initializer_list<Index> widths) {
  const Counts X(n, p, level);
  const MatrixOf<float> floats = X.dense.transpose().cast<float>();
  Vector centre = 0.1 * gaussian(p, 1), scales = gaussian(n, 1);
  centre[0] += level;
  const Matrix A = 0.5 * scales.asDiagonal() * (X.dense.rowwise() - centre.transpose());
  for (const Data& data : {X.sparse(), Data(X.dense), Data(View<const float>(floats).transpose()),
                           Data(X.dense).select_rows(cycle(n, n))}) {
    for (const Index width : widths) {
      expect_dense_algebra<float>({data, centre, scales, 0.5}, A, width);
      expect_dense_algebra<double>({data, centre, scales, 0.5}, A, width);
    }
  }
}

TEST(BlockOperator, EqualsDenseAlgebraAtEveryWidth) {
  expect_every_form(30, 41, 0, {1, 2, 3, 5, 9, 20, 45, 64, 77});
}

TEST(BlockOperator, LosesNoDigitsFarFromTheOrigin) { expect_every_form(30, 41, 0x1p20, {3}); }

TEST(BlockOperator, JoinsBandsAndStripes) {
  expect_every_form(4500, 9, 0, {3});
  expect_every_form(9, 4500, 0, {3});
}

TEST(BlockOperator, GivesTheSameBitsOnAnyThreads) {
  const Counts X(5000, 40, 0);
  const Block<float> U(gaussian(5000, 20));
  for (const Data& data : {X.sparse(), Data(X.dense)}) {
    const auto product = [&](int threads) {
      const ScopedExecution execution({threads});
      Block<float> out, work;
      BlockOperator<float>::of({data, Vector::Constant(40, 0.3)})->multiply_row_gram(U, out, work);
      return out.to_matrix();
    };
    EXPECT_EQ(product(1), product(5));
  }
}

}  // namespace
}  // namespace rmtfast::test
