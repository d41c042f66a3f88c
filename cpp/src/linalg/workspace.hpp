// LAPACK counts its workspace in 32 bits, and its query overflows without a word. These refuse
// what it cannot count. The routines check for themselves; call these to refuse sooner.
#pragma once

#include "rmtfast/types.hpp"

namespace rmtfast::linalg {

// Square matrices pass up to order 26,753.
void require_svd_size(Index rows, Index cols);
// Up to order 32,766.
void require_symmetric_eigenvectors(Index order);
// Up to order 46,338.
void require_tridiagonal_eigenvectors(Index order);

}  // namespace rmtfast::linalg
