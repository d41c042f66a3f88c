// Level-3 routines shared out as our own tasks, each on one BLAS thread. BLAS's threads spin for
// milliseconds after a call, and so take cores from our loops between calls. Where a matrix is too
// small to give every thread a task, these are the plain routines.
#pragma once

#include "linalg/blas.hpp"

namespace rmtfast::linalg {

// How many strips a SYRK of this order and inner length is worth.
Index syrk_strips(Index order, Index terms);
// One of `strips` equal parts of lower(C) = alpha·AAᵀ + beta·C.
template <class T>
void syrk_strip(Index strip, Index strips, Value<T> alpha, In<T> A, Value<T> beta, Out<T> C);

template <class T>
void syrk_by_tasks(Value<T> alpha, In<T> A, Value<T> beta, Out<T> C);
template <class T>
void trmm_by_tasks(Triangle triangle, In<T> A, Out<T> B);

// lower(A) = L⁻¹, with A = LLᵀ. False if A is not positive definite. It multiplies by inverses in
// place of solving, so its error grows faster with the condition number than LAPACK's does.
[[nodiscard]] bool invert_cholesky_factor_by_tasks(View<float> A);

}  // namespace rmtfast::linalg
