// The reduction of equation (4): W = H₀H₁⋯, for reflectors H_j = I − τ_j v_j v_jᵀ, with
//
//   HAH = A − vwᵀ − wvᵀ,   w = τAv − ½τ²(vᵀAv)v
//
// This is the method of LAPACK's SYTRD and ORGTR (Dongarra, Hammarling and Sorensen, 1989). Here it
// can be cancelled, and its products Av, which BLAS shares out poorly, run as our own tasks.
#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "base/blas_threads.hpp"
#include "base/parallel.hpp"
#include "linalg/by_tasks.hpp"
#include "linalg/routine.hpp"
#include "linalg/symmetric_product.hpp"
#include "linalg/tridiagonal.hpp"
#include "simd/dispatch.hpp"
#include "simd/dot.hpp"

namespace rmtfast::linalg {
namespace {

// Up to this order, calling BLAS for each column costs more than the column's arithmetic.
constexpr Index kUnblockedOrder = 96;

// Turns x into v, with v₀ = 1, such that (I − τvvᵀ)x = βe₀. Returns τ and β.
template <class T>
std::pair<T, T> make_reflector(T* x, Index count) {
  T scale = 0;
  for (Index i = 1; i < count; ++i) scale = std::max(scale, std::abs(x[i]));
  const T head = std::exchange(x[0], T{1});
  if (scale == 0) return {0, head};
  scale = std::max(scale, std::abs(head));
  for (Index i = 1; i < count; ++i) x[i] /= scale;
  const T alpha = head / scale;
  const T beta =
      -std::copysign(std::sqrt(alpha * alpha + simd::dot(x + 1, x + 1, count - 1)), alpha);
  for (Index i = 1; i < count; ++i) x[i] /= alpha - beta;
  return {(beta - alpha) / beta, beta * scale};
}

template <class T>
Tridiagonal reduce_unblocked(View<T> A, View<T> W) {
  const Index p = A.rows();
  Tridiagonal result{Vector(p), Vector(p - 1)};
  mirror_lower<T>(A);
  W.eigen().setIdentity();
  simd::run([&] {
    T tau[kUnblockedOrder], w[kUnblockedOrder];
    for (Index j = 0; j + 1 < p; ++j) {
      const Index size = p - 1 - j;
      const T* v = &A(j + 1, j);
      std::tie(tau[j], result.off_diagonal[j]) = make_reflector(&A(j + 1, j), size);
      for (Index c = 0; c < size; ++c) w[c] = tau[j] * simd::dot(&A(j + 1, j + 1 + c), v, size);
      const T shift = tau[j] / 2 * simd::dot(w, v, size);
      for (Index i = 0; i < size; ++i) w[i] -= shift * v[i];
      for (Index c = 0; c < size; ++c) {
        T* column = &A(j + 1, j + 1 + c);
        const T vc = v[c], wc = w[c];
#pragma omp simd
        for (Index i = 0; i < size; ++i) column[i] -= v[i] * wc + w[i] * vc;
      }
    }
    for (Index j = p - 2; j >= 0; --j) {
      const Index size = p - 1 - j;
      const T* v = &A(j + 1, j);
      for (Index c = j + 1; c < p; ++c) {
        T* column = &W(j + 1, c);
        const T factor = tau[j] * simd::dot(column, v, size);
#pragma omp simd
        for (Index i = 0; i < size; ++i) column[i] -= factor * v[i];
      }
    }
  });
  for (Index j = 0; j < p; ++j) result.diagonal[j] = A(j, j);
  return result;
}

// Reduces A by blocks of columns, and leaves v_j in A(j + 1:, j). Within a block the terms
// vwᵀ + wvᵀ are held apart from A, and then taken from it by one matrix product.
template <class T>
class BlockedReduction {
 public:
  explicit BlockedReduction(View<T> A)
      : A_(A), p_(A.rows()), vw_(p_, 2 * kBlock), wv_(p_, 2 * kBlock), parts_(p_, thread_count()) {}

  Tridiagonal run(VectorOf<T>& tau) {
    Progress progress("Preparing the fits", p_);
    Tridiagonal result{Vector(p_), Vector(p_ - 1)};
    for (Index first = 0; first < p_; first += kBlock) {
      const Index end = std::min(first + kBlock, p_);
      for (Index j = first; j < end; ++j) {
        subtract_held_terms(j, j - first);
        result.diagonal[j] = A_(j, j);
        if (j + 1 == p_) break;
        simd::run([&] {
          std::tie(tau[j], result.off_diagonal[j]) = make_reflector(&A_(j + 1, j), p_ - 1 - j);
        });
        hold_terms(j, j - first, tau[j]);
      }
      if (end < p_) update_trailing_matrix(end);
      progress.advance(end - first);
    }
    return result;
  }

 private:
  static constexpr Index kBlock = 32;
  static constexpr Index kUpdatedColumns = 256;  // By one pair of BLAS calls.

  Index task_count(Index order) const {
    return std::min(triangle_pass_tasks(order), parts_.cols());
  }

  // From column j of A.
  void subtract_held_terms(Index j, Index held) {
    simd::run([&] {
      for (Index k = 0; k < held; ++k)
        subtract_pair(k, j, vw_(j, 2 * k + 1), vw_(j, 2 * k), &A_(j, j));
    });
  }

  // out −= a·v + b·w, for the k-th held pair, from `row` down.
  void subtract_pair(Index k, Index row, T a, T b, T* out) const {
    const T *v = &vw_(row, 2 * k), *w = &vw_(row, 2 * k + 1);
    const Index size = p_ - row;
#pragma omp simd
    for (Index i = 0; i < size; ++i) out[i] -= a * v[i] + b * w[i];
  }

  // Finds w for the reflector in column j. Each task sums a part of Av and some held terms.
  void hold_terms(Index j, Index held, T tau) {
    const Index row = j + 1, size = p_ - row, tasks = task_count(size);
    const T* const v = &A_(row, j);
    parallel_for(tasks, 1, [&](Index task, Index) {
      T* const part = &parts_(0, task);
      std::fill_n(part, size, T{0});
      simd::run([&] {
        for (Index k = task; k < held; k += tasks) {
          subtract_pair(k, row, simd::dot(&vw_(row, 2 * k + 1), v, size),
                        simd::dot(&vw_(row, 2 * k), v, size), part);
        }
      });
      add_symmetric_product<T>(A_.block(row, row, size, size), task, tasks, v, part);
    });
    vw_.col(2 * held).tail(size) = Eigen::Map<const VectorOf<T>>(v, size);
    auto w = vw_.col(2 * held + 1).tail(size);
    w = tau * parts_.col(0).head(size);
    for (Index task = 1; task < tasks; ++task) w += tau * parts_.col(task).head(size);
    w -= tau / 2 * w.dot(vw_.col(2 * held).tail(size)) * vw_.col(2 * held).tail(size);
  }

  // A(row:, row:) −= Σ vwᵀ + wvᵀ
  void update_trailing_matrix(Index row) {
    const Index size = p_ - row, tasks = task_count(size);
    for (Index k = 0; k < 2 * kBlock; k += 2) {
      wv_.col(k).tail(size) = vw_.col(k + 1).tail(size);
      wv_.col(k + 1).tail(size) = vw_.col(k).tail(size);
    }
    const View<const T> vw(vw_), wv(wv_);
    const View<const T> V(vw.data(), p_, kBlock, 1, 2 * p_), W(wv.data(), p_, kBlock, 1, 2 * p_);
    parallel_tasks(tasks, [&](Index task) {
      const Strip strip = triangle_strip(size, task, tasks);
      for (Index first = row + strip.first; first < row + strip.end; first += kUpdatedColumns) {
        const Index end = std::min(first + kUpdatedColumns, row + strip.end), width = end - first;
        syr2k<T>(-1, V.middleRows(first, width), W.middleRows(first, width), 1,
                 A_.block(first, first, width, width));
        if (end == p_) break;
        gemm<T>(-1, vw.middleRows(end, p_ - end), wv.middleRows(first, width).transpose(), 1,
                A_.block(end, first, p_ - end, width));
      }
    });
  }

  View<T> A_;
  Index p_;
  MatrixOf<T> vw_, wv_;  // The held pairs, as columns v₀ w₀ v₁ w₁ … and w₀ v₀ w₁ v₁ …
  MatrixOf<T> parts_;    // Of Av, a column for each task.
};

// W = H₀H₁⋯, from the last block of reflectors to the first. Each block is I − VSVᵀ, and meets a
// matrix of the form diag(I, trailing). Strips of W's columns do not depend on each other.
template <class T>
void accumulate_reflectors(View<T> A, const VectorOf<T>& tau, View<T> W) {
  const Index p = A.rows(), block = std::clamp<Index>(p / 128 * 16, 16, 128);
  const Index blocks = (p - 2) / block + 1;
  const auto reflectors = [&](Index b) {
    const Index first = b * block, size = p - 1 - first;
    return A.block(first + 1, first, size, std::min(block, size));
  };
  MatrixOf<T> factors(block, blocks * block);  // Each block's S.
  parallel_tasks(blocks, [&](Index b) {
    const View<T> V = reflectors(b);
    for (Index j = 1; j < V.cols(); ++j) std::fill_n(&V(0, j), j, T{0});
    call(pick<T>(blas_table().slarft, blas_table().dlarft), 'F', 'C', V.rows(), V.cols(), V.data(),
         leading(V), tau.data() + b * block, &factors(0, b * block), block);
  });

  const auto set_to_identity = [&](Index j) {
    std::fill_n(&W(0, j), p, T{0});
    W(j, j) = 1;
  };
  set_to_identity(0);
  const Index blocks_per_strip = std::clamp<Index>(blocks / (4 * thread_count()), 1, 4);
  const auto fill_strip = [&](Index task) {
    const Index end_block = blocks - task * blocks_per_strip;  // The longest come first.
    const Index begin = 1 + std::max<Index>(0, end_block - blocks_per_strip) * block;
    const Index end = std::min(p, 1 + end_block * block);
    for (Index j = begin; j < end; ++j) set_to_identity(j);
    MatrixOf<T> work(block, end - begin);
    for (Index b = end_block - 1; b >= 0; --b) {
      const View<T> V = reflectors(b);
      const Index row = 1 + b * block, width = V.cols(), col = std::max(begin, row);
      const View<T> target = W.block(row, col, p - row, end - col);
      // Z = Vᵀ·target. The block's own columns are still those of I, and the rest are 0 in its
      // rows.
      const View<T> Z = View<T>(work).block(0, 0, width, end - col);
      const Index own = col == row ? width : 0, rest = Z.cols() - own, below = V.rows() - width;
      copy<T, T>(V.middleRows(0, own).transpose(), Z.middleCols(0, own));
      if (rest > 0) {
        gemm<T>(1, V.middleRows(width, below).transpose(), target.block(width, own, below, rest), 0,
                Z.middleCols(own, rest));
      }
      trmm<T>(Triangle::upper, View<T>(factors).block(0, b * block, width, width), Z);
      gemm<T>(-1, V, Z, 1, target);
      checkpoint();
    }
  };
  const Index strips = (blocks - 1) / blocks_per_strip + 1;
  Progress progress("Preparing to hold rows out", strips);
  parallel_tasks(strips, fill_strip, &progress);
}

}  // namespace

template <class T>
Tridiagonal reduce_to_tridiagonal(View<T> A, View<T> W) {
  const Index p = A.rows();
  if (p <= kUnblockedOrder) return reduce_unblocked(A, W);
  const KeptThreads kept;
  const SingleThreadedBlas between_tasks;
  VectorOf<T> tau(p - 1);
  Tridiagonal result = BlockedReduction<T>(A).run(tau);
  accumulate_reflectors(A, tau, W);
  return result;
}

template Tridiagonal reduce_to_tridiagonal<float>(View<float>, View<float>);
template Tridiagonal reduce_to_tridiagonal<double>(View<double>, View<double>);

}  // namespace rmtfast::linalg
