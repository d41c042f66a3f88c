#include "linalg/by_tasks.hpp"

#include <cmath>
#include <optional>

#include "base/blas_threads.hpp"
#include "base/parallel.hpp"
#include "linalg/inverse_factor.hpp"

namespace rmtfast::linalg {
namespace {

// One for each thread, if each then has enough of `extent`.
Index task_count(Index extent, Index terms) {
  constexpr Index least_extent = 128, least_terms = 64;
  const Index threads = thread_count();
  const bool pays = extent >= least_extent * threads && terms >= least_terms;
  return pays && blas_threads_controllable() ? threads : 1;
}

}  // namespace

Index syrk_strips(Index order, Index terms) { return task_count(order, terms); }

template <class T>
void syrk_strip(Index strip, Index strips, Value<T> alpha, In<T> A, Value<T> beta, Out<T> C) {
  const Index order = A.rows();
  const auto edge = [&](Index s) {
    return order - static_cast<Index>(order * std::sqrt(1 - 1.0 * s / strips));
  };
  const Index first = edge(strip), end = edge(strip + 1), width = end - first;
  const View<const T> own = A.middleRows(first, width);
  syrk<T>(alpha, own, beta, C.block(first, first, width, width));
  if (end == order) return;
  gemm<T>(alpha, A.middleRows(end, order - end), own.transpose(), beta,
          C.block(end, first, order - end, width));
}

template <class T>
void syrk_by_tasks(Value<T> alpha, In<T> A, Value<T> beta, Out<T> C) {
  const Index strips = syrk_strips(A.rows(), A.cols());
  parallel_tasks(strips, [&](Index strip) { syrk_strip<T>(strip, strips, alpha, A, beta, C); });
}

template <class T>
void trmm_by_tasks(Triangle triangle, In<T> A, Out<T> B) {
  const Index tasks = task_count(B.cols(), B.rows());
  parallel_tasks(tasks, [&](Index task) {
    const Index first = B.cols() * task / tasks, end = B.cols() * (task + 1) / tasks;
    trmm<T>(triangle, A, B.middleCols(first, end - first));
  });
}

// [A ·; B C] has the factor [L 0; S K], with S = BL⁻ᵀ and KKᵀ = C − SSᵀ. Its inverse has −K⁻¹SL⁻¹
// below the diagonal.
bool invert_cholesky_factor_by_tasks(View<float> A) {
  constexpr Index smallest = 96, not_worth_waking = 512;
  const Index p = A.rows(), head = p / 32 * 16, tail = p - head;
  if (p <= smallest) return invert_cholesky_factor(A);
  std::optional<SingleThreadedBlas> one_thread;
  if (p <= not_worth_waking) one_thread.emplace();
  const View<float> top = A.block(0, 0, head, head), side = A.block(head, 0, tail, head),
                    corner = A.block(head, head, tail, tail);
  if (!invert_cholesky_factor_by_tasks(top)) return false;
  trmm_by_tasks<float>(Triangle::lower, top, side.transpose());
  syrk_by_tasks<float>(-1, side, 1, corner);
  if (!invert_cholesky_factor_by_tasks(corner)) return false;
  trmm_by_tasks<float>(Triangle::upper, top.transpose(), side.transpose());
  trmm_by_tasks<float>(Triangle::lower, corner, side);
  for (Index j = 0; j < head; ++j) Eigen::Map<VectorOf<float>>(&side(0, j), tail) *= -1;
  return true;
}

#define RMTFAST_INSTANTIATE(T)                                    \
  template void syrk_strip<T>(Index, Index, T, In<T>, T, Out<T>); \
  template void syrk_by_tasks<T>(T, In<T>, T, Out<T>);            \
  template void trmm_by_tasks<T>(Triangle, In<T>, Out<T>);
RMTFAST_INSTANTIATE(float)
RMTFAST_INSTANTIATE(double)
#undef RMTFAST_INSTANTIATE

}  // namespace rmtfast::linalg
