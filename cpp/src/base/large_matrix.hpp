// Memory for matrices of many megabytes that a pass makes anew each time, as on a Dask worker.
#pragma once

#include "base/host.hpp"
#include "rmtfast/types.hpp"

namespace rmtfast {

// Uninitialised, and on huge pages if it is large and the system has them.
template <class T = double>
MatrixOf<T> large_matrix(Index rows, Index cols) {
  MatrixOf<T> A(rows, cols);
  prefer_huge_pages(A.data(), sizeof(T) * A.size());
  return A;
}

}  // namespace rmtfast
