// From a Gram matrix G to T and W, equation (4).
//
// Floats would round T on the scale of G's largest eigenvalue, and real features have a few that
// are far above the rest. The first reflections span a Krylov space, which holds those few. So they
// are made in doubles, and floats see only the matrix G′ that is left. G itself was summed in
// floats, with independent errors of about ε in each entry, whose norm is twice that of a row:
//
//   (R7)  ‖δT‖ ≈ ε(‖G′‖ + 2 maxⱼ‖Geⱼ‖)
#include <algorithm>
#include <cmath>

#include "linalg/by_tasks.hpp"
#include "linalg/symmetric_product.hpp"
#include "solvers/ridge/reduction.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

constexpr Index kStepsInDoubles = 24;

// G after some reflections I − vvᵀ, held as G − UVᵀ − VUᵀ.
class ReflectedGram {
 public:
  explicit ReflectedGram(const Matrix& gram) : gram_(gram), U_(gram.rows(), 0), V_(U_) {}

  void reflect(const Vector& v) {
    Vector u = symmetric_product(gram_, v);
    for (Index k = 0; k < V_.cols(); ++k)
      u -= V_.col(k).dot(v) * U_.col(k) + U_.col(k).dot(v) * V_.col(k);
    for (Matrix* held : {&U_, &V_}) held->conservativeResize(Eigen::NoChange, held->cols() + 1);
    U_.rightCols(1) = u - u.dot(v) / 2 * v;
    V_.rightCols(1) = v;
  }

  // Clears column j below its first two entries, from the diagonal down, and returns those.
  std::pair<double, double> eliminate(Index j) {
    const Index below = gram_.rows() - j - 1;
    Vector column = gram_.col(j).tail(below + 1), v = Vector::Zero(gram_.rows());
    for (Index k = 0; k < V_.cols(); ++k)
      column -= V_(j, k) * U_.col(k).tail(below + 1) + U_(j, k) * V_.col(k).tail(below + 1);
    const double norm = std::copysign(column.tail(below).stableNorm(), column[1]);
    if (norm != 0) {
      v.tail(below) = column.tail(below) / norm;
      v[j + 1] += 1;
      v /= std::sqrt(v[j + 1]);
    }
    reflect(v);
    return {column[0], -norm};
  }

  // lower(out) = scale times the trailing block of that order.
  template <class T>
  void copy_trailing(double scale, View<T> out) const {
    constexpr Index kColumnsPerTask = 64;
    const Index order = out.rows(), skipped = gram_.rows() - order;
    parallel_tasks((order - 1) / kColumnsPerTask + 1, [&](Index task) {
      const Index first = task * kColumnsPerTask, rows = order - first;
      const Index count = std::min(kColumnsPerTask, rows);
      Matrix strip = gram_.block(skipped + first, skipped + first, rows, count);
      if (V_.cols()) {
        const MatrixRef U = U_.bottomRows(rows), V = V_.bottomRows(rows);
        gemm(-1, U, V.middleRows(0, count).transpose(), 1, strip);
        gemm(-1, V, U.middleRows(0, count).transpose(), 1, strip);
      }
      for (Index j = 0; j < count; ++j)
        for (Index i = j; i < rows; ++i)
          out(first + i, first + j) = static_cast<T>(scale * strip(i, j));
    });
  }

  // W = H₀H₁⋯W. That product of reflections is I − VS⁻¹Vᵀ, for S = I + the strict upper(VᵀV).
  template <class T>
  void apply_to(MatrixOf<T>& W) const {
    if (V_.cols() == 0) return;
    Matrix S = product_by_tasks<double>(V_.transpose(), V_);
    S.diagonal().setOnes();
    const MatrixOf<T> V = V_.cast<T>();
    MatrixOf<T> along = product_by_tasks<T>(V.transpose(), W);
    trsm_by_tasks<T>(Triangle::upper, MatrixOf<T>(S.cast<T>()), along);
    gemm_by_tasks<T>(-1, V, along, 1, W);
  }

 private:
  const Matrix& gram_;
  Matrix U_, V_;
};

double largest_row_norm(const Matrix& lower) {
  const Index order = lower.rows();
  Vector squares = Vector::Zero(order);
  for (Index j = 0; j < order; ++j) {
    squares[j] += lower.col(j).tail(order - j).squaredNorm();
    squares.tail(order - j - 1) += lower.col(j).tail(order - j - 1).cwiseAbs2();
  }
  return std::sqrt(squares.maxCoeff());
}

// Reduces scale·G, less a leading row and column for each reflector, by `steps` steps in doubles
// and the rest in T.
template <class T>
Tridiagonal reduce_gram(const Matrix& gram, double scale, const Matrix& reflectors, Index steps,
                        MatrixOf<T>& basis) {
  const Index size = gram.rows(), skip = reflectors.cols(), order = size - skip;
  const Index rest = order - steps;
  const KeptThreads kept;
  ReflectedGram reflected(gram);
  for (Index k = 0; k < skip; ++k) reflected.reflect(reflectors.col(k));
  Tridiagonal reduced{Vector(order), Vector(order - 1)};
  for (Index j = 0; j < steps; ++j) {
    const auto [diagonal, below] = reflected.eliminate(skip + j);
    reduced.diagonal[j] = scale * diagonal;
    reduced.off_diagonal[j] = scale * below;
  }
  Panel<T> storage;
  const View<T> work = storage.shape(rest, rest);
  reflected.copy_trailing(scale, work);
  basis.resize(size, order);
  const Tridiagonal trailing =
      reduce_to_tridiagonal<T>(work, View<T>(basis).block(size - rest, steps, rest, rest));
  reduced.diagonal.tail(rest) = trailing.diagonal;
  reduced.off_diagonal.tail(rest - 1) = trailing.off_diagonal;
  basis.topRows(size - rest).setZero();
  basis.leftCols(steps).setZero();
  for (Index j = 0; j < steps; ++j) basis(skip + j, j) = 1;
  reflected.apply_to(basis);
  return reduced;
}

}  // namespace

void Reduction::tridiagonalise(const Matrix& gram, const Matrix& reflectors) {
  if (method == Method::single_gram) {
    const Index size = gram.rows() - reflectors.cols(), steps = std::min(kStepsInDoubles, size - 1);
    T = reduce_gram(gram, 1 / weight, reflectors, steps, single_basis);
    const Tridiagonal left{T.diagonal.tail(size - steps), T.off_diagonal.tail(size - steps - 1)};
    float_noise = eigenvalue_range(left).upper + 2 * largest_row_norm(gram) / weight;
  } else {
    T = reduce_gram(gram, 1 / weight, reflectors, 0, basis);
  }
  spectrum = eigenvalue_range(T);
}

}  // namespace rmtfast::sample
