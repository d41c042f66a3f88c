#include "linalg/by_tasks.hpp"

#include <cmath>
#include <optional>

#include "base/blas_threads.hpp"
#include "base/parallel.hpp"

namespace rmtfast::linalg {
namespace {

// Cores are seldom equally fast. So, where there is enough work, tasks come in rounds of one for
// each thread, and each round but the last takes this share of what is left.
constexpr double kRoundShare = 0.7;
constexpr Index kMostRounds = 3;
// Each task packs the shared operand anew, which these many lines repay. A thin one needs fewer.
constexpr Index kLeastLines = 128, kLeastLinesIfThin = 16;
// Multiplications that repay a new thread. OpenBLAS wakes its own for far fewer.
constexpr Index kLeastProducts = Index{1} << 21, kProductsThatWakeBlas = Index{1} << 17;
// Once woken, they spin for a tenth of a second beside our own threads, which only these repay.
constexpr Index kProductsWorthWakingBlas = Index{1} << 27;

// The columns from `from` to `to`, as shares of a lower triangle's area.
Strip strip_between(Index order, double from, double to) {
  const auto edge = [&](double share) {
    return order - static_cast<Index>(order * std::sqrt(1 - share));
  };
  return {edge(from), edge(to)};
}

}  // namespace

// Tasks that share `extent` lines, each of `length` entries that are sums of `terms`.
class Split {
 public:
  Split(Index extent, Index length, Index terms) : extent_(extent) {
    const Index products = extent * length * terms;
    const Index least = std::clamp(length, kLeastLinesIfThin, kLeastLines);
    const Index threads =
        products >= kLeastProducts && blas_threads_controllable() ? thread_count() : 1;
    if (threads > 1 && extent >= least * threads) {
      threads_ = threads;
      rounds_ = std::min(kMostRounds, extent / (kLeastLines * threads) / 4 + 1);
    } else if (kProductsThatWakeBlas <= products && products < kProductsWorthWakingBlas) {
      one_thread_.emplace();
    }
  }

  Index count() const { return threads_ * rounds_; }
  Strip lines(Index task) const {
    return {std::lround(extent_ * share_before(task)),
            std::lround(extent_ * share_before(task + 1))};
  }
  Strip triangle(Index task) const {
    return strip_between(extent_, share_before(task), share_before(task + 1));
  }

 private:
  double share_before(Index task) const {
    if (task == count()) return 1;
    const Index round = task / threads_;
    const double taken = (round + 1 < rounds_ ? kRoundShare : 1) * (task % threads_) / threads_;
    return 1 - std::pow(1 - kRoundShare, round) * (1 - taken);
  }

  Index extent_, threads_ = 1, rounds_ = 1;
  std::optional<SingleThreadedBlas> one_thread_;
};

// Runs body on runs of B's columns.
template <class T, class Body>
void for_each_run(View<T> B, const Split& split, Body body) {
  parallel_tasks(split.count(), [&](Index task) {
    const auto [first, end] = split.lines(task);
    body(first, B.middleCols(first, end - first));
  });
}

Strip triangle_strip(Index order, Index strip, Index strips) {
  return strip_between(order, 1.0 * strip / strips, (strip + 1.0) / strips);
}

Index triangle_pass_tasks(Index order) {
  constexpr Index entries_per_task = Index{1} << 15;
  const Index worth = order * order / 2 / entries_per_task;
  return worth > 1 ? std::min<Index>(worth, thread_count()) : 1;
}

template <class T>
void gemm_by_tasks(Value<T> alpha, In<T> A, In<T> B, Value<T> beta, Out<T> C) {
  if (C.rows() > C.cols())
    return gemm_by_tasks<T>(alpha, B.transpose(), A.transpose(), beta, C.transpose());
  for_each_run(C, Split(C.cols(), C.rows(), A.cols()), [&](Index first, View<T> run) {
    gemm<T>(alpha, A, B.middleCols(first, run.cols()), beta, run);
  });
}

template <class T>
MatrixOf<T> product_by_tasks(In<T> A, In<T> B) {
  MatrixOf<T> C(A.rows(), B.cols());
  gemm_by_tasks<T>(1, A, B, 0, C);
  return C;
}

// A result that is too small to share is summed from one for each run of the terms.
template <class T>
void syrk_by_terms(Index tasks, T alpha, View<const T> A, T beta, View<T> C) {
  const Index order = A.rows();
  MatrixOf<T> parts(order, order * (tasks - 1));
  parallel_tasks(tasks, [&](Index task) {
    const Index first = A.cols() * task / tasks, end = A.cols() * (task + 1) / tasks;
    const View<const T> run = A.middleCols(first, end - first);
    if (task == 0) return syrk<T>(alpha, run, beta, C);
    syrk<T>(alpha, run, 0, parts.middleCols((task - 1) * order, order));
  });
  for (Index column = 0; column < parts.cols(); ++column)
    for (Index j = column % order, i = j; i < order; ++i) C(i, j) += parts(i, column);
}

template <class T>
void syrk_by_tasks(Value<T> alpha, In<T> A, Value<T> beta, Out<T> C) {
  const Index order = A.rows();
  const Split split(order, order, A.cols() / 2);
  if (split.count() == 1 && order <= kNotWorthWaking) {
    const Index worth =
        std::min(A.cols() / kLeastLines, order * order * A.cols() / 2 / kLeastProducts);
    if (worth > 1) return syrk_by_terms(std::min<Index>(worth, thread_count()), alpha, A, beta, C);
  }
  parallel_tasks(split.count(), [&](Index task) {
    const auto [first, end] = split.triangle(task);
    const Index width = end - first;
    const View<const T> own = A.middleRows(first, width);
    syrk<T>(alpha, own, beta, C.block(first, first, width, width));
    if (end == order) return;
    gemm<T>(alpha, A.middleRows(end, order - end), own.transpose(), beta,
            C.block(end, first, order - end, width));
  });
}

template <class T>
void trmm_by_tasks(Triangle triangle, In<T> A, Out<T> B) {
  for_each_run(B, Split(B.cols(), B.rows(), B.rows() / 2),
               [&](Index, View<T> run) { trmm<T>(triangle, A, run); });
}

template <class T>
void trsm_by_tasks(Triangle triangle, In<T> A, Out<T> B) {
  for_each_run(B, Split(B.cols(), B.rows(), B.rows() / 2),
               [&](Index, View<T> run) { trsm<T>(triangle, A, run); });
}

#define RMTFAST_INSTANTIATE(T)                                \
  template void gemm_by_tasks<T>(T, In<T>, In<T>, T, Out<T>); \
  template MatrixOf<T> product_by_tasks<T>(In<T>, In<T>);     \
  template void syrk_by_tasks<T>(T, In<T>, T, Out<T>);        \
  template void trmm_by_tasks<T>(Triangle, In<T>, Out<T>);    \
  template void trsm_by_tasks<T>(Triangle, In<T>, Out<T>);
RMTFAST_INSTANTIATE(float)
RMTFAST_INSTANTIATE(double)
#undef RMTFAST_INSTANTIATE

}  // namespace rmtfast::linalg
