#include "reference.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace rmtfast::test {
namespace {

Random generator(0);

// So that a test sees the same numbers alone as among the others.
class Reseed : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo&) override { generator = Random(0); }
};
const bool reseeding = (testing::UnitTest::GetInstance()->listeners().Append(new Reseed), true);

template <class Entry>
Matrix tabulate(Index rows, Index cols, Entry entry) {
  Matrix A(rows, cols);
  double* out = A.data();
  for (Index j = 0; j < cols; ++j)
    for (Index i = 0; i < rows; ++i) *out++ = entry(i, j);
  return A;
}

}  // namespace

Matrix gaussian(Index rows, Index cols) { return generator.normal(rows, cols); }

Matrix positive_definite(Index order) {
  const Matrix A = gaussian(order, order);
  return combine(1.0 / std::max<Index>(1, order), times(A, A.transpose()), 1, identity(order));
}

Vector vector_of(std::initializer_list<double> values) {
  Vector v(values.size());
  std::copy(values.begin(), values.end(), v.data());
  return v;
}

IndexVector indices(std::initializer_list<Index> values) {
  IndexVector v(values.size());
  std::copy(values.begin(), values.end(), v.data());
  return v;
}

IndexVector cycle(Index size, Index period) {
  IndexVector v(size);
  for (Index i = 0; i < size; ++i) v[i] = i % period;
  return v;
}

Matrix identity(Index order) {
  return tabulate(order, order, [](Index i, Index j) { return i == j; });
}

Matrix copy_of(MatrixRef A) { return tabulate(A.rows(), A.cols(), A); }
Matrix copy_of(View<const float> A) { return tabulate(A.rows(), A.cols(), A); }

Matrix times(MatrixRef A, MatrixRef B) {
  if (A.cols() != B.rows()) throw std::logic_error("the test multiplies unequal shapes");
  const Index inner = A.cols(), across = A.colStride(), down = B.rowStride();
  return tabulate(A.rows(), B.cols(), [&](Index i, Index j) {
    if (inner == 0) return 0.0;
    const double *a = &A(i, 0), *b = &B(0, j);
    double sum = 0;
    for (Index k = 0; k < inner; ++k) sum += a[k * across] * b[k * down];
    return sum;
  });
}

Matrix combine(double a, MatrixRef A, double b, MatrixRef B) {
  return tabulate(A.rows(), A.cols(), [&](Index i, Index j) { return a * A(i, j) + b * B(i, j); });
}

Matrix inverse(MatrixRef A, double* logdet) {
  const Index n = A.rows(), width = 2 * n;
  std::vector<long double> storage(n * width);
  const auto row = [&](Index i) { return storage.data() + i * width; };
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < n; ++j) row(i)[j] = A(i, j);
    row(i)[n + i] = 1;
  }
  if (logdet) *logdet = 0;
  for (Index k = 0; k < n; ++k) {
    long double* const top = row(k);
    for (Index i = k + 1; i < n; ++i)
      if (std::abs(row(i)[k]) > std::abs(top[k])) std::swap_ranges(top, top + width, row(i));
    const long double pivot = top[k];
    if (logdet) *logdet += std::log(std::abs(pivot));
    for (Index j = 0; j < width; ++j) top[j] /= pivot;
    for (Index i = 0; i < n; ++i) {
      long double *const other = row(i), factor = other[k];
      for (Index j = k; i != k && j < width; ++j) other[j] -= factor * top[j];
    }
  }
  return tabulate(n, n, [&](Index i, Index j) { return row(i)[n + j]; });
}

Matrix resolvent_of(MatrixRef X, double z, double n) {
  return inverse(combine(1 / n, times(X.transpose(), X), z, identity(X.cols())));
}

Matrix Fit::predict(MatrixRef X) const {
  const Matrix linear = times(X, coef);
  return tabulate(X.rows(), coef.cols(),
                  [&](Index i, Index j) { return linear(i, j) + intercept(0, j); });
}

Fit normal_equations(MatrixRef X, MatrixRef Y, const Vector& w, double penalty, bool intercept) {
  const Index n = X.rows(), p = X.cols(), order = p + intercept;
  const Matrix design = tabulate(n, order, [&](Index i, Index j) { return j < p ? X(i, j) : 1; });
  const Matrix weighted = tabulate(order, n, [&](Index j, Index i) { return w[i] * design(i, j); });
  Matrix gram = times(weighted, design);
  for (Index j = 0; j < p; ++j) gram(j, j) += penalty;
  const Matrix all = times(inverse(gram), times(weighted, Y));
  return {copy_of(MatrixRef(all).middleRows(0, p)),
          tabulate(1, Y.cols(), [&](Index, Index j) { return intercept ? all(p, j) : 0; })};
}

testing::AssertionResult close(MatrixRef actual, MatrixRef expected, double tolerance) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) {
    return testing::AssertionFailure() << "the shape is " << actual.rows() << " x " << actual.cols()
                                       << ", not " << expected.rows() << " x " << expected.cols();
  }
  double scale = 1;
  for (Index j = 0; j < expected.cols(); ++j)
    for (Index i = 0; i < expected.rows(); ++i) scale = std::max(scale, std::abs(expected(i, j)));
  for (Index j = 0; j < expected.cols(); ++j) {
    for (Index i = 0; i < expected.rows(); ++i) {
      if (std::abs(actual(i, j) - expected(i, j)) <= tolerance * scale) continue;
      return testing::AssertionFailure() << "entry (" << i << ", " << j << ") is " << actual(i, j)
                                         << ", not " << expected(i, j);
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace rmtfast::test
