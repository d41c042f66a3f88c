// Products of a Design with blocks of vectors, for solvers that form no Gram matrix.
#pragma once

#include <memory>

#include "data/block.hpp"
#include "data/design.hpp"

namespace rmtfast {

// A = scale · row_scale · (X − centre), in T, which is float or double. X is never changed:
//
//   sparse             its entries are kept by rows and by columns, and the centre is a term apart
//   in memory, mapped  it is multiplied where it lies, if it is in T and not far from the origin
//   otherwise          it is read a tile at a time, or copied once if it is small
//
// Products share their work among threads, call checkpoint(), and give the same bits on any number
// of threads. They resize `out`, which must not be their input, and may run side by side.
template <class T>
class BlockOperator {
 public:
  // In floats, choose A.scale so that the squares of A's entries are in range.
  static std::shared_ptr<const BlockOperator> of(Design A);
  virtual ~BlockOperator() = default;

  // out = AV, from p×k to n×k.
  virtual void multiply(const Block<T>& V, Block<T>& out) const = 0;
  // out = AᵀU, from n×k to p×k.
  virtual void multiply_transposed(const Block<T>& U, Block<T>& out) const = 0;
  // out = (A∘A)ᵀU, whose column c is the diagonal of Aᵀ·diag(U_c)·A.
  virtual void multiply_squares_transposed(const Block<T>& U, Block<T>& out) const = 0;
  // out = AAᵀU, from n×k to n×k. `work` is scratch, which a caller keeps from call to call.
  virtual void multiply_row_gram(const Block<T>& U, Block<T>& out, Block<T>& work) const {
    multiply_transposed(U, work);
    multiply(work, out);
  }
  // The diagonal of AAᵀ.
  virtual Vector row_squares() const = 0;
};

// The two kinds, between which `of` chooses.
template <class T>
std::shared_ptr<const BlockOperator<T>> sparse_block_operator(const Design& A);
template <class T>
std::shared_ptr<const BlockOperator<T>> dense_block_operator(Design A);

template <class T>
std::shared_ptr<const BlockOperator<T>> BlockOperator<T>::of(Design A) {
  return A.X.is_sparse() ? sparse_block_operator<T>(A) : dense_block_operator<T>(std::move(A));
}

// The multiplications in a product of X with one vector: its stored values if it is sparse.
double product_entries(const Data& X);
// Whether passes over X would take days. The direct solvers are left to refuse it at once.
inline bool is_endless(const Data& X) { return !X.is_sparse() && 1.0 * X.rows() * X.cols() > 1e12; }

}  // namespace rmtfast
