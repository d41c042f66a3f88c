// Level-3 routines shared out as our own tasks, each on one BLAS thread. BLAS's threads spin for
// milliseconds after a call, and so take cores from our loops between calls. Where a matrix is too
// small to give every thread a task, these are the plain routines.
#pragma once

#include "linalg/blas.hpp"

namespace rmtfast::linalg {

// Up to this order, a factorisation gains less from BLAS's threads than their spinning costs.
constexpr Index kNotWorthWaking = 512;

// The columns first ≤ j < end.
struct Strip {
  Index first, end;
};
// One of `strips` parts of a lower triangle that have equal areas.
Strip triangle_strip(Index order, Index strip, Index strips);

// How many tasks one pass over a triangle is worth, in a loop that calls no BLAS.
Index triangle_pass_tasks(Index order);

template <class T>
void gemm_by_tasks(Value<T> alpha, In<T> A, In<T> B, Value<T> beta, Out<T> C);
template <class T>
MatrixOf<T> product_by_tasks(In<T> A, In<T> B);
template <class T>
void syrk_by_tasks(Value<T> alpha, In<T> A, Value<T> beta, Out<T> C);
template <class T>
void trmm_by_tasks(Triangle triangle, In<T> A, Out<T> B);
template <class T>
void trsm_by_tasks(Triangle triangle, In<T> A, Out<T> B);

}  // namespace rmtfast::linalg
