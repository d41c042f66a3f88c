// Newton's method with preconditioned conjugate gradients. It works in float for as long as that
// is accurate enough, and in double from then on.
#pragma once

#include <optional>

#include "base/blas_threads.hpp"
#include "solvers/softmax/factors.hpp"
#include "solvers/softmax/passes.hpp"

namespace rmtfast::softmax {

// The least relative decrements that gradients in float and in double can be trusted to resolve.
constexpr double kFloatAccuracy = 1e-8, kDoubleAccuracy = 1e-18;

// A fit has converged once its Newton decrement, over its objective, is below any of these.
struct Tolerance {
  double fixed;
  double of_first = 0;  // Times that ratio at the start.
  double of_loss = 0;   // Times its loss over ln k.
};

class Newton {
 public:
  explicit Newton(Problem& problem);

  bool is_dense() const { return dense_; }
  // The tolerance of a fit that is returned.
  double full_accuracy() const;

  // Moves B to the minimum.
  Report solve(Matrix& B, double z, const Vector& weights, Tolerance tolerance);
  // Of the last solution, without its penalty.
  double loss() const { return loss_; }
  // Factorises there, and fills the n×k shifts from training scores to ALO scores.
  void leave_one_out(Matrix& shifts);
  // Column c times the inverse of class c's block, as it was last factorised.
  void solve_blocks(Matrix& columns) const { factors_->solve(columns); }
  // An estimate of the relative error that rounding leaves in that solution.
  double rounding_error() const;

  // Adds the scores of B to `sum`, in the precision that this tolerance needs.
  void add_scores(const Matrix& B, double tolerance, Matrix& sum) const;
  // With blocks the large work is in tasks. BLAS's threads, once woken by a small call between
  // them, would spin beside the next. So each call into the solver holds this.
  std::unique_ptr<SingleThreadedBlas> hold_blas() const {
    return dense_ ? nullptr : std::make_unique<SingleThreadedBlas>();
  }

 private:
  // Vectors have an entry for each class. Under the softmax all k are the same.
  struct Iterate {
    Matrix B, gradient;
    Vector objective;
    double loss;
  };
  struct Step {
    Matrix direction;
    Vector decrement;
    double rate = 0;  // The mean fall of ln(residual) in a conjugate-gradient step.
  };

  Report iterate(Matrix& B, Tolerance wanted);
  bool factors_are_worn(double rate, double distance) const;
  Iterate evaluate(Matrix B, bool in_float);
  Step conjugate_gradients(const Iterate& at, Matrix direction, const Vector& goal,
                           double most_dropped);
  bool search_line(Iterate& at, const Step& step, bool in_float);
  Matrix precondition(Matrix gradient) const;
  Vector pooled(const Vector& by_class) const;
  Vector dots(const Matrix& A, const Matrix& B) const;
  void centre(Matrix& B) const;
  void factorise(Matrix* shifts);
  void use_precision(bool single);

  Problem& problem_;
  bool dense_, single_ = false;

  std::unique_ptr<Factors> factors_;
  MatrixOf<float> residuals_;
  Vector weights_;
  double z_ = 0, loss_ = 0;
  // The factors' z, and how far the fit has moved since: in ln z, and in relative decrements.
  double factors_z_ = 0, drift_ = 0;
};

}  // namespace rmtfast::softmax
