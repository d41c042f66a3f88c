// A symmetric matrix times a vector, on our own threads. BLAS's gain little at this product.
#pragma once

#include "linalg/blas.hpp"

namespace rmtfast::linalg {

// Adds to y one task's part of Sx, for the symmetric S in the column-major lower(A). The tasks take
// runs of columns in turn, counted from the last, so a task keeps its own as A loses leading ones.
template <class T>
void add_symmetric_product(In<T> A, Index task, Index tasks, const T* x, T* y);

// Sx
Vector symmetric_product(const Matrix& A, const Vector& x);

}  // namespace rmtfast::linalg
