// A lower triangle as [top ·; side corner], for routines that recurse.
#pragma once

#include "rmtfast/types.hpp"

namespace rmtfast::linalg {

template <class T>
struct Halves {
  // `top` has a multiple of 16 rows, which suits BLAS's kernels. A must have at least 32.
  explicit Halves(View<T> A) {
    const Index head = (A.rows() + 16) / 32 * 16, tail = A.rows() - head;
    top = A.block(0, 0, head, head);
    side = A.block(head, 0, tail, head);
    corner = A.block(head, head, tail, tail);
  }
  View<T> top, side, corner;
};

}  // namespace rmtfast::linalg
