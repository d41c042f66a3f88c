#include "data/float_check.hpp"

#include <algorithm>
#include <numeric>

#include "base/blas_threads.hpp"
#include "base/random.hpp"
#include "data/accuracy.hpp"
#include "data/design.hpp"
#include "linalg/lapack.hpp"
#include "linalg/symmetric_product.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

// The largest condition number that floats can take, less a half for the rows' leverages.
constexpr double kFloatCondition =
    tolerance_of(Method::single_gram) / epsilon_of(Method::single_gram) / 2;

// About the scale on which floats will round the matrix that `times` applies, equation (R7). Power
// steps give its largest eigenvalue λ and that vector v, and no row is shorter than λ|vⱼ|.
template <class Times>
double expected_noise(Index order, double trace, Times times) {
  constexpr int kSteps = 6;
  Vector v = Random(0).normal(order, 1);
  for (int step = 0; step < kSteps; ++step) v = times(v.normalized());
  return std::min(v.norm(), 2 * v.cwiseAbs().maxCoeff() + trace / order);
}

// lower(S), by its columns from the diagonal down.
template <class Fill>
View<float> float_triangle(Panel<float>& storage, Index order, Fill fill) {
  constexpr Index kColumnsPerChunk = 256;
  const View<float> S = storage.shape(order, order);
  parallel_for(order, kColumnsPerChunk, [&](Index begin, Index end) {
    for (Index j = begin; j < end; ++j) fill(j, Eigen::Map<VectorOf<float>>(&S(j, j), order - j));
  });
  return S;
}

// Whether G, whose size is about `scale`, has an eigenvalue below `least`, that of `left_out`
// aside.
bool has_eigenvalue_below(double least, const Matrix& G, double scale, const Vector& left_out) {
  if (least <= 0) return false;
  Panel<float> storage;
  return !cholesky<float>(float_triangle(storage, G.rows(), [&](Index j, auto column) {
    column = (G.col(j).tail(column.size()) * (1 / scale)).template cast<float>();
    if (left_out.size())
      column += (left_out[j] * left_out.tail(column.size())).template cast<float>();
    column[0] -= static_cast<float>(least / scale);
  }));
}

// The Cholesky factor of G with its varying columns on one scale, and those `scales`. Empty if they
// are too nearly dependent for floats.
View<float> factor_on_one_scale(const Matrix& G, double weight, const Vector& mean, Vector& scales,
                                Panel<float>& storage) {
  constexpr double kLeastPivot = 1e-2;  // √(1 − R²) of a column on those before it.
  const Index p = G.rows();
  scales.resize(p);
  for (Index j = 0; j < p; ++j)
    scales[j] = is_constant(G(j, j) / weight, mean[j]) ? 0 : 1 / std::sqrt(G(j, j));
  const View<float> L = float_triangle(storage, p, [&](Index j, auto column) {
    column =
        (scales[j] * G.col(j).tail(p - j).cwiseProduct(scales.tail(p - j))).template cast<float>();
    column[0] = 1;
  });
  return cholesky<float>(L) && L.eigen().diagonal().minCoeff() >= kLeastPivot ? L : View<float>();
}

}  // namespace

// A principal submatrix has no eigenvalue below the whole's least, and that of the smallest columns
// tends to come nearest to it.
bool sample_rules_out_floats(const TrainingSet& set, double z) {
  constexpr Index kRows = 1024, kColumns = 256;
  // With four rows to a column, sampling alone quarters the least eigenvalue.
  constexpr double kSamplingLoss = 8;
  // n·best z over the mean of ‖x‖². For images, their features and embeddings it is 0.05 to 1.
  constexpr double kUsualPenalty = 0.15;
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
  const Mean mean = centre_and_weigh(A, roots.data(), set.intercept);
  Vector variances(p);
  squared_row_norms<float>(A.transpose(), variances.data());
  const double noise = expected_noise(p, variances.sum(), [&](const Vector& v) -> Vector {
    const VectorOf<float> single = v.cast<float>();
    return product<float>(A.transpose(), product<float>(A, single)).cast<double>();
  });
  const double given = z == kBestZ ? kUsualPenalty * variances.sum() / n : z;
  const double least = noise / kFloatCondition - given;
  if (!variances.allFinite() || (least <= 0 && z != kBestZ)) return false;

  const Index columns = std::min(p, kColumns);
  std::vector<Index> smallest(p);
  std::iota(smallest.begin(), smallest.end(), 0);
  std::nth_element(smallest.begin(), smallest.begin() + columns - 1, smallest.end(),
                   [&](Index a, Index b) { return variances[a] < variances[b]; });
  Matrix some(kRows, columns), G(columns, columns);
  for (Index i = 0; i < kRows; ++i)
    for (Index j = 0; j < columns; ++j) some(i, j) = A(i, smallest[j]);
  syrk(1, some.transpose(), 0, G);
  if (has_eigenvalue_below(least / kSamplingLoss, G, noise, {})) return true;
  Vector means(columns), scales;
  for (Index j = 0; j < columns; ++j) means[j] = mean.value[smallest[j]];
  return z == kBestZ && factor_on_one_scale(G, 1, means, scales, panel).size() == 0;
}

bool gram_rules_out_floats(const Matrix& G, double shift, const Vector& left_out) {
  if (shift >= G.trace() / kFloatCondition) return false;
  const double noise =
      expected_noise(G.rows(), G.trace(), [&](const Vector& v) { return symmetric_product(G, v); });
  return has_eigenvalue_below(noise / kFloatCondition - shift, G, noise, left_out);
}

std::optional<double> unpenalised_mse(const Scatter& sums) {
  Vector scales;
  Panel<float> storage;
  const View<float> L =
      factor_on_one_scale(sums.gram, sums.weight, sums.x_mean.value, scales, storage);
  if (L.size() == 0) return std::nullopt;
  MatrixOf<float> explained = (scales.asDiagonal() * sums.cross).cast<float>();
  const SingleThreadedBlas one_thread;
  trsm<float>(Triangle::lower, L, explained);
  return std::max(0.0, sums.squares.sum() - explained.cast<double>().squaredNorm()) / sums.weight;
}

}  // namespace rmtfast::sample
