// A centred matrix A, prepared for the many products that iterative solvers make. A sparse A stays
// sparse. Dense passes are bound by memory, so Av and Aᵀ(c ∘ Av) share one.
#pragma once

#include "data/sparse.hpp"

namespace rmtfast {

class Operator {
 public:
  // A has a centre, and no scales. Unless it is sparse or its rows lie in memory, it is copied if
  // that takes no more than a few panels or p×p matrices; otherwise each pass reads it by panels.
  explicit Operator(Design A);

  bool is_sparse() const { return sparse_.has_value(); }
  const Design& design() const { return A_; }

  // Av + offset
  Vector multiply(const double* v, double offset);
  // Aᵀc
  Vector multiply_transposed(const Vector& c);
  // Aᵀ(c ∘ t), where t is set to Av + offset.
  Vector multiply_both(const double* v, double offset, const Vector& c, Vector& t);

  // Row k of the row-major `out` is scales[k] · (row rows[k] of A − shift). `scales` may be null.
  template <class T>
  void gather(const Index* rows, const double* scales, const Vector& shift, View<T> out);

 private:
  struct Pass;
  void run(const Pass& pass);

  Design A_;
  std::optional<SparseDesign> sparse_;
  Panel<double> panel_;
};

}  // namespace rmtfast
