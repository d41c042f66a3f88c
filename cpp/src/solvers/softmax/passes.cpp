// Equation (S2). A panel of rows is multiplied by B, and while it is still in the cache, by the
// result: one pass is 4ndk operations and reads X once.
#include "solvers/softmax/passes.hpp"

#include "linalg/blas.hpp"
#include "simd/dispatch.hpp"
#include "solvers/softmax/link.hpp"

namespace rmtfast::softmax {
namespace {

// Σ over the rows of weightsᵢ·xᵢrᵢᵀ, where turn(stripe, first row, block) turns XB into r.
template <class T, class Turn>
Matrix there_and_back(const Features& features, const Stripes& stripes, const Vector& weights,
                      const Matrix& B, Turn turn) {
  if (features.sparse()) {
    MatrixOf<T> all = features.multiply_sparse(B).cast<T>();
    parallel_for(stripes.count(), 1, [&](Index stripe, Index) {
      const Index first = stripes.first_row(stripe);
      turn(stripe, first, all.middleRows(first, stripes.first_row(stripe + 1) - first));
    });
    return features.multiply_sparse_transposed(weights.asDiagonal() * all.template cast<double>());
  }
  const double unit = weights.maxCoeff();
  const MatrixOf<T> factor = B.cast<T>();
  const VectorOf<T> scaled = (weights / unit).cast<T>();
  std::vector<MatrixOf<T>> sums(stripes.count());
  std::vector<Panel<T>> buffers(stripes.count());
  features.for_each_panel<T>(stripes, [&](Index stripe, Index first, View<const T> x) {
    const View<T> block = buffers[stripe].shape(x.cols(), B.cols());
    linalg::gemm<T>(1, x.transpose(), factor, 0, block);
    turn(stripe, first, block);
    const T* weight = scaled.data() + first;
    simd::run([=] {
      for (Index c = 0; c < block.cols(); ++c) {
        T* r = &block(0, c);
#pragma omp simd
        for (Index i = 0; i < block.rows(); ++i) r[i] *= weight[i];
      }
    });
    if (sums[stripe].size() == 0) sums[stripe].setZero(B.rows(), B.cols());
    linalg::gemm<T>(1, x, block, 1, sums[stripe]);
  });
  Matrix total = Matrix::Zero(B.rows(), B.cols());
  for (const MatrixOf<T>& sum : sums) total += unit * sum.template cast<double>();
  return total;
}

}  // namespace

template <class T>
Slope slope_at(const Problem& problem, const Vector& weights, const Matrix& B,
               MatrixOf<float>& residuals) {
  const Stripes stripes = problem.features.stripes(B.cols());
  residuals.resize(problem.rows(), B.cols());
  Matrix losses = Matrix::Zero(B.cols(), stripes.count());
  Vector by_row(problem.rows());
  Matrix gradient = there_and_back<T>(
      problem.features, stripes, weights, B, [&](Index stripe, Index first, View<T> block) {
        to_residuals(problem.loss, &problem.labels[first], &weights[first], block, &by_row[first],
                     &losses(0, stripe));
        linalg::copy<T, float>(block, residuals.middleRows(first, block.rows()));
      });
  return {losses.rowwise().sum(), std::move(gradient)};
}

// V is scaled to keep float far from its limits.
template <class T>
Matrix hessian_times(const Problem& problem, const Vector& weights,
                     const MatrixOf<float>& residuals, const Matrix& V) {
  const double size = V.cwiseAbs().maxCoeff();
  if (!std::isnormal(size)) return Matrix::Zero(V.rows(), V.cols());
  const auto turn = [&](Index, Index first, View<T> block) {
    apply_curvature<T>(problem.loss, &problem.labels[first],
                       residuals.middleRows(first, block.rows()), block);
  };
  return size * there_and_back<T>(problem.features, problem.features.stripes(V.cols()), weights,
                                  V / size, turn);
}

template <class T>
Matrix feature_gram(const Problem& problem) {
  const Index d = problem.features.size();
  if (problem.features.sparse()) return problem.features.sparse_gram(problem.shares);
  const Stripes stripes = problem.features.stripes(d);
  std::vector<MatrixOf<T>> sums(stripes.count(), MatrixOf<T>::Zero(d, d));
  const VectorOf<T> roots = problem.shares.cwiseSqrt().cast<T>();
  problem.features.for_each_panel<T>(stripes, [&](Index stripe, Index first, View<const T> x) {
    MatrixOf<T> scaled(d, x.cols());
    for (Index i = 0; i < x.cols(); ++i)
      scaled.col(i) = roots[first + i] * Eigen::Map<const VectorOf<T>>(&x(0, i), d);
    linalg::syrk<T>(1, scaled, 1, sums[stripe]);
  });
  Matrix total = Matrix::Zero(d, d);
  for (const MatrixOf<T>& sum : sums) total += sum.template cast<double>();
  return total;
}

Matrix scores_of(const Problem& problem, const IndexVector& rows, const Matrix& B) {
  Matrix scores(rows.size(), B.cols());
  Panel<double> panel;
  for_each_panel(rows.size(), B.rows(), [&](Index first, Index count) {
    const View<double> x = panel.shape(B.rows(), count);
    problem.features.gather({0, &rows[first]}, x);
    linalg::gemm(1, x.transpose(), B, 0, scores.middleRows(first, count));
  });
  return scores;
}

template <class T>
void add_scores(const Problem& problem, const Matrix& B, Matrix& sum) {
  if (problem.features.sparse()) {
    sum += problem.features.multiply_sparse(B);
    return;
  }
  const MatrixOf<T> coordinates = B.cast<T>();
  const Stripes stripes = problem.features.stripes(B.cols());
  problem.features.for_each_panel<T>(stripes, [&](Index, Index first, View<const T> x) {
    sum.middleRows(first, x.cols()) +=
        linalg::product<T>(x.transpose(), coordinates).template cast<double>();
  });
}

#define RMTFAST_INSTANTIATE(T)                                                                \
  template Slope slope_at<T>(const Problem&, const Vector&, const Matrix&, MatrixOf<float>&); \
  template Matrix hessian_times<T>(const Problem&, const Vector&, const MatrixOf<float>&,     \
                                   const Matrix&);                                            \
  template Matrix feature_gram<T>(const Problem&);                                            \
  template void add_scores<T>(const Problem&, const Matrix&, Matrix&);
RMTFAST_INSTANTIATE(float)
RMTFAST_INSTANTIATE(double)
#undef RMTFAST_INSTANTIATE

}  // namespace rmtfast::softmax
