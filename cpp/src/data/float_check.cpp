#include "data/float_check.hpp"

#include "base/blas_threads.hpp"
#include "base/random.hpp"
#include "data/accuracy.hpp"
#include "data/design.hpp"
#include "data/scatter.hpp"
#include "linalg/by_tasks.hpp"
#include "linalg/symmetric_product.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

// The largest condition number that floats can take, less a half for the rows' leverages.
constexpr double kFloatCondition =
    tolerance_of(Method::single_gram) / epsilon_of(Method::single_gram) / 2;

// A lower bound on the largest eigenvalue of the matrix that `times` applies, by power steps.
template <class Times>
double top_eigenvalue(Index order, Times times) {
  constexpr int kSteps = 6;
  Vector v = Random(0).normal(order, 1);
  for (int step = 0; step < kSteps; ++step) v = times(v.normalized());
  return v.norm();
}

// Whether G + shift·I has no eigenvalue below (top + shift)/condition, those of `left_out` aside.
bool condition_is_below(double condition, const Matrix& G, double shift, double top,
                        const Vector& left_out) {
  const double lift = shift - (top + shift) / condition;
  if (lift >= 0) return true;
  constexpr Index kColumnsPerChunk = 256;
  const Index order = G.rows();
  Panel<float> storage;
  const View<float> S = storage.shape(order, order);
  parallel_for(order, kColumnsPerChunk, [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) {
      Eigen::Map<VectorOf<float>> column(&S(j, j), order - j);
      column = (G.col(j).tail(order - j) * (1 / top)).cast<float>();
      if (left_out.size()) column += (left_out[j] * left_out.tail(order - j)).cast<float>();
      column[0] += static_cast<float>(lift / top);
    }
  });
  return cholesky_by_tasks(S);
}

}  // namespace

// A principal submatrix has no eigenvalue below the whole's least.
bool sample_rules_out_floats(const TrainingSet& set, double z) {
  constexpr Index kRows = 1024, kColumns = 256;
  // With four rows to a column, sampling alone quarters the least eigenvalue.
  constexpr double kSampledCondition = 8 * kFloatCondition;
  const Index n = set.rows(), p = set.X.cols();
  if (n < 4 * kRows || set.is_wide()) return false;
  const SingleThreadedBlas one_thread;  // Woken threads would spin beside the Gram matrix's tasks.
  IndexVector rows(kRows);
  for (Index i = 0; i < kRows; ++i) rows[i] = i * n / kRows;
  Vector roots(kRows);
  for (Index i = 0; i < kRows; ++i) roots[i] = std::sqrt(set.weight(rows[i]));
  roots.normalize();
  Panel<float> panel;
  const View<float> A = panel.shape(kRows, p, set.X.source().layout().row_major);
  set.X.source().read({0, rows.data()}, 0, A);
  centre_and_weigh(A, roots.data(), set.intercept);
  const double top = top_eigenvalue(p, [&](const Vector& v) -> Vector {
    const VectorOf<float> single = v.cast<float>();
    return product<float>(A.transpose(), product<float>(A, single)).cast<double>();
  });
  if (!(top > 0) || z >= top / kFloatCondition) return false;

  const Index columns = std::min(p, kColumns);
  Matrix some(kRows, columns), G(columns, columns);
  for (Index i = 0; i < kRows; ++i)
    for (Index j = 0; j < columns; ++j) some(i, j) = A(i, j * p / columns);
  syrk(1, some.transpose(), 0, G);
  return !condition_is_below(kSampledCondition, G, z, top, {});
}

bool gram_rules_out_floats(const Matrix& G, double shift, const Vector& left_out) {
  if (shift >= G.trace() / kFloatCondition) return false;
  const double top =
      top_eigenvalue(G.rows(), [&](const Vector& v) { return symmetric_product(G, v); });
  return !condition_is_below(kFloatCondition, G, shift, top, left_out);
}

}  // namespace rmtfast::sample
