#include "data/scatter.hpp"

#include <cmath>

#include "data/design.hpp"
#include "data/gram_sum.hpp"
#include "data/in_memory.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

const double* or_null(const Vector& values, Index first = 0) {
  return values.size() ? values.data() + first : nullptr;
}

Scatter totals(Index n, Index p, Index d, const Vector& weights) {
  Scatter sums;
  sums.count = weights.size() ? (weights.array() > 0).count() : n;
  sums.weight = weights.size() ? weights.sum() : static_cast<double>(n);
  sums.x_mean = Mean::zero(p);
  sums.y_mean = Mean::zero(d);
  return sums;
}

template <class T>
Mean prepare(View<T> block, const double* roots, bool centred) {
  if (centred) return centre_rows(block, roots);
  shift_and_scale(block, nullptr, roots);
  return Mean::zero(block.cols());
}

// Moves `mean`, of weight `held`, to take in `other`, and returns the difference between the two.
// The sum of squares then gains held·added/(held + added) times its square (Chan's update).
Vector absorb(Mean& mean, double held, const Mean& other, double added) {
  const Vector difference = other - mean;
  if (added > held) {
    mean = other;
    mean += -held / (held + added) * difference;
  } else {
    mean += added / (held + added) * difference;
  }
  return difference;
}

template <class T>
void require_finite_sums(const Data& X, const Scatter& sums) {
  if (std::isfinite(sums.gram.trace()) && sums.squares.allFinite()) return;
  require_finite_data("X", X);
  require(sums.squares.allFinite(),
          "Y must be small enough for its squares to fit in a float64: ", "rescale it");
  require(std::is_same_v<T, float>,
          "X must be small enough for its squares to fit in a float64: ", "rescale it");
}

void add_targets_as_rows(Scatter& sums, MatrixRef Y, const Vector& roots, bool centred) {
  sums.cross = Y.eigen();
  sums.y_mean = prepare<double>(sums.cross, or_null(roots), centred);
  sums.squares = sums.cross.colwise().squaredNorm().transpose();
}

}  // namespace

Scatter Scatter::empty(Index p, Index d) {
  require_memory(8.0 * p * (p + d), join("a ", p, " x ", p, " Gram matrix"));
  Scatter sums = totals(0, p, d, {});
  sums.gram.setZero(p, p);
  sums.cross.setZero(p, d);
  sums.squares.setZero(d);
  return sums;
}

void Scatter::merge(const Scatter& other, int sign) {
  if (other.count == 0) return;
  const Index p = gram.rows();
  if (count + sign * other.count == 0) return void(*this = empty(p, cross.cols()));
  const double added = sign * other.weight, pooled = weight / (weight + added) * added;
  const Vector dx = absorb(x_mean, weight, other.x_mean, added);
  const Vector dy = absorb(y_mean, weight, other.y_mean, added);
  for (Index j = 0; j < p; ++j) {
    gram.col(j).tail(p - j) +=
        sign * other.gram.col(j).tail(p - j) + pooled * dx[j] * dx.tail(p - j);
  }
  for (Index c = 0; c < cross.cols(); ++c) {
    cross.col(c) += sign * other.cross.col(c) + pooled * dy[c] * dx;
  }
  squares = (squares + sign * other.squares + pooled * dy.cwiseAbs2()).cwiseMax(0);
  cancelled += other.cancelled + (sign < 0 ? other.gram.trace() - pooled * dx.squaredNorm() : 0);
  cancelled_squares +=
      other.cancelled_squares + (sign < 0 ? other.squares.sum() - pooled * dy.squaredNorm() : 0);
  count += sign * other.count;
  weight += added;
}

// Each panel is centred on its own mean, and one more row carries Chan's update.
template <class T>
Scatter column_scatter(const Data& X, MatrixRef Y, const Vector& weights, bool centred) {
  const Index n = X.rows(), p = X.cols(), d = Y.cols();
  GramSum<T> gram(p);
  Scatter sums = totals(n, p, d, weights);
  sums.cross.setZero(p, d);
  sums.squares.setZero(d);
  const Vector roots = weights.cwiseSqrt();
  const View<const T> whole = centred || weights.size() ? View<const T>() : in_memory<T>(X);
  Panel<T> panel;
  MatrixOf<T> cross(p, d);
  double held = 0;
  Progress progress("Gram matrix", n);
  for_each_panel(n, p + d, [&](Index first, Index count) {
    Matrix B = Matrix::Zero(count + centred, d);
    B.topRows(count) = Y.middleRows(first, count).eigen();
    const Mean y_mean = prepare<double>(B.topRows(count), or_null(roots, first), centred);
    View<const T> A;
    if (whole.data()) {
      A = whole.middleRows(first, count);
    } else {
      const View<T> block = panel.shape(count + centred, p, X.source().layout().row_major);
      X.source().read({first}, 0, block.middleRows(0, count));
      const Mean x_mean = prepare(block.middleRows(0, count), or_null(roots, first), centred);
      const double added = weights.size() ? weights.segment(first, count).sum() : count;
      if (centred && added > 0) {
        const double root = std::sqrt(held / (held + added) * added);
        const Vector dx = absorb(sums.x_mean, held, x_mean, added);
        for (Index j = 0; j < p; ++j) block(count, j) = static_cast<T>(root * dx[j]);
        B.row(count) = root * absorb(sums.y_mean, held, y_mean, added).transpose();
      }
      held += added;
      A = block.middleRows(0, count + (centred && added > 0));
    }
    gram.add(A.transpose());
    const MatrixOf<T> targets = B.topRows(A.rows()).template cast<T>();
    gemm<T>(1, A.transpose(), targets, 0, cross);
    sums.cross += cross.template cast<double>();
    sums.squares += B.colwise().squaredNorm().transpose();
    progress.advance(count);
  });
  sums.gram = gram.take();
  require_finite_sums<T>(X, sums);
  return sums;
}

template <class T>
Scatter row_scatter(const Data& X, MatrixRef Y, const Vector& weights, bool centred) {
  const Index n = X.rows(), p = X.cols();
  GramSum<T> gram(n);
  Scatter sums = totals(n, p, Y.cols(), weights);
  const Vector roots = weights.cwiseSqrt();
  const View<const T> whole = centred || weights.size() ? View<const T>() : in_memory<T>(X);
  Panel<T> panel;
  Progress progress("Gram matrix", p);
  for_each_panel(p, n, [&](Index first, Index count) {
    if (whole.data()) {
      gram.add(whole.middleCols(first, count));
    } else {
      const View<T> block = Design{X}.read_cols(first, count, panel);
      const Mean mean = prepare(block, or_null(roots), centred);
      sums.x_mean.value.segment(first, count) = mean.value;
      sums.x_mean.remainder.segment(first, count) = mean.remainder;
      gram.add(block);
    }
    progress.advance(count);
  });
  sums.gram = gram.take();
  add_targets_as_rows(sums, Y, roots, centred);
  require_finite_sums<T>(X, sums);
  return sums;
}

Scatter row_scatter_of_part(const Scatter& all, const IndexVector& rows, const Data& X, MatrixRef Y,
                            const Vector& weights, bool centred) {
  const Index n = rows.size();
  Scatter sums = totals(n, X.cols(), Y.cols(), weights);
  sums.gram.setZero(n, n);
  for (Index j = 0; j < n; ++j)
    for (Index i = j; i < n; ++i) sums.gram(i, j) = all.gram(rows[i], rows[j]);
  if (centred) {
    const Vector shares = (weights.size() ? weights : Vector::Ones(n)) / sums.weight;
    sums.x_mean.value = all.x_mean.value;
    sums.x_mean += multiply_transposed(Design{X, all.x_mean.value}, shares);
  }
  add_targets_as_rows(sums, Y, weights.cwiseSqrt(), centred);
  return sums;
}

#define RMTFAST_INSTANTIATE(T)                                                     \
  template Scatter column_scatter<T>(const Data&, MatrixRef, const Vector&, bool); \
  template Scatter row_scatter<T>(const Data&, MatrixRef, const Vector&, bool);
RMTFAST_INSTANTIATE(float)
RMTFAST_INSTANTIATE(double)
#undef RMTFAST_INSTANTIATE

}  // namespace rmtfast::sample
