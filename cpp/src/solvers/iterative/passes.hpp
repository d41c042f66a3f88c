// All that Newton's method sees of the rows: sums over them, for a batch of fits side by side.
// A batch has W = fits·d columns, and is for X less its centre.
#pragma once

#include "data/block.hpp"
#include "rmtfast/row_passes.hpp"

namespace rmtfast::iterative {

template <class T>
struct Batch {
  Block<T> coef;     // p×W
  Vector intercept;  // W

  // From and to the W×(p + 1) form of rmtfast/row_passes.hpp.
  void load(MatrixRef fits) {
    const Index p = fits.cols() - 1;
    coef.reset(p, fits.rows());
    linalg::copy(fits.middleCols(0, p).transpose(), coef.view());
    intercept = fits.eigen().col(p);
  }
  void store(View<double> fits) const {
    linalg::copy(coef.view(), fits.middleCols(0, coef.rows()).transpose());
    fits.eigen().col(coef.rows()) = intercept;
  }
};

// The columns of a W-row matrix of weighted sums over the rows.
enum Total : Index {
  // Over the fitted rows: ℓ, ℓ′, |ℓ′| and the curvature. The softmax's ℓ is in a fit's first row.
  kLoss,
  kSlope,
  kSlopeSize,
  kCurvature,
  // Over the scored rows of a fit's fold, in its first row. Each comes with its rows' weight.
  kHeldLoss,
  kHeldLossWeight,
  kErrors,
  kErrorsWeight,
  kTotals
};

class Passes {
 public:
  virtual ~Passes() = default;

  // The loss's gradient, the moments that the pass asks for, and the totals.
  virtual Matrix slopes(const Pass&, const Batch<float>& at, Batch<float>& gradient,
                        Block<float>& moments) = 0;
  virtual Matrix slopes(const Pass&, const Batch<double>& at, Batch<double>& gradient,
                        Block<double>& moments) = 0;
  // The loss's Hessian there, times V. Returns each column's part of ⟨V, HV⟩.
  virtual Vector hessian_times(const Batch<float>& V, Batch<float>& product) = 0;
  virtual Vector hessian_times(const Batch<double>& V, Batch<double>& product) = 0;

  // See RowChunk::sampled_grams.
  virtual Matrix sampled_grams(const Vector& thresholds) = 0;
  // Each row's curvature in one column, if the rows are here.
  virtual Vector curvatures(Index /*column*/) const { return {}; }

  // Takes the d×(p + 1) fit without a fold. After every fold's, `count` may give the result their
  // held-out scores, and figures that follow from these and from the fit to all rows.
  virtual void hold_out(double z, Index fold, MatrixRef fit) = 0;
  virtual void count(RobustFit& result, MatrixRef whole) = 0;
};

// Both types, from the templates `sum_slopes` and `sum_products` of Derived.
template <class Derived>
class PassesOf : public Passes {
 public:
  Matrix slopes(const Pass& pass, const Batch<float>& at, Batch<float>& gradient,
                Block<float>& moments) override {
    return self().sum_slopes(pass, at, gradient, moments);
  }
  Matrix slopes(const Pass& pass, const Batch<double>& at, Batch<double>& gradient,
                Block<double>& moments) override {
    return self().sum_slopes(pass, at, gradient, moments);
  }
  Vector hessian_times(const Batch<float>& V, Batch<float>& product) override {
    return self().sum_products(V, product);
  }
  Vector hessian_times(const Batch<double>& V, Batch<double>& product) override {
    return self().sum_products(V, product);
  }

 private:
  Derived& self() { return static_cast<Derived&>(*this); }
};

}  // namespace rmtfast::iterative
