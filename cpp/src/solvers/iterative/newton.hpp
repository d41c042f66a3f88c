// Newton's method with preconditioned conjugate gradients, in T, for a batch of fits that share
// their passes. Each fit of the softmax is one problem, and otherwise each column is.
#pragma once

#include "solvers/iterative/preconditioner.hpp"

namespace rmtfast::iterative {

// A problem is solved once its Newton decrement is below `tolerance` times the scale of its
// objective, or below `reduction` times what it was at first.
struct Accuracy {
  double tolerance, reduction = 0;
};

struct Solved {
  Report report;
  Matrix totals;  // At the solution.
};

template <class T>
class Newton {
 public:
  Newton(const Outline& outline, Passes& passes);

  // Moves the W×(p + 1) fits, each of which leaves out one of `folds`.
  Solved solve(View<double> fits, const IndexVector& folds, double z, Accuracy accuracy);

 private:
  // Vectors have an entry for each column, which is that of the column's whole problem.
  struct Local {
    Matrix totals;
    Vector objective, scale;
    Vector bound;  // ‖gradient‖²/2z, which no decrement exceeds.
    Vector slope;  // Along step_.
  };

  void count_pass();
  void load(View<double> fits, const IndexVector& folds);
  Vector pooled(Vector by_column) const;
  Local evaluate(const Batch<T>& at, bool refresh);
  void refresh(const Local& local);
  Vector turn(const Vector& moved, const Vector& memory);
  Vector conjugate_gradients(Vector size, const Vector& goal);
  bool search_line(Local& local, const Vector& decrement, bool slow_step);

  const Outline& outline_;
  Passes& passes_;
  std::unique_ptr<Preconditioner<T>> preconditioner_;
  Pass pass_;
  double ridge_ = 0;
  Index passes_made_ = 0;  // In this solve.
  double work_done_ = 0;   // See Curvatures.
  Vector moving_, units_;  // 0 where a score is fixed, and else 1; and Outline::units.
  // The fits, the gradient or its remainder, and the vectors of conjugate gradients.
  Batch<T> point_, residual_, step_, direction_, work_;
};

}  // namespace rmtfast::iterative
