// Ridge on the n×n side, which needs only the rows' inner products. Row i has the coordinates
// u_i = row i of W, and β = AᵀWx.
#pragma once

#include "solvers/ridge/reduction.hpp"

namespace rmtfast::sample {

class Dual;

// Where those inner products come from.
class GramSource {
 public:
  virtual ~GramSource() = default;

  // lower(Σw·AAᵀ), in floats if the method says so. It may be off along √w if there is an
  // intercept.
  virtual RowGram gather(const TrainingSet& set, Method method) const = 0;
  // The coefficients Aᵀα.
  virtual Matrix expand(const TrainingSet& set, const Reduction& dual, MatrixRef alpha) const = 0;
  // The inner products of the centred rows with centred `points`, which are columns.
  virtual Matrix against(const TrainingSet& set, const Reduction& dual, MatrixRef points) const = 0;
  // The last and most accurate reduction, given the one from a Gram matrix of doubles.
  virtual std::shared_ptr<const Dual> finest(const TrainingSet& set, const Dual& rough) const = 0;
};

// Sums blocks of X's columns.
std::shared_ptr<const GramSource> feature_gram();

class Dual : public Reduction {
 public:
  Dual(const TrainingSet& set, std::shared_ptr<const GramSource> source,
       std::shared_ptr<const RowGram> sums);
  // W leaves out the constant and the orthonormal columns of `unpenalised`.
  void reduce_by(const TrainingSet& set, Method chosen, const Matrix& unpenalised = {});
  // Of the same rows, with no reduction yet.
  Dual blank(const TrainingSet& set) const { return {set, source_, sums_}; }

  RightHandSide right_hand_side(const TrainingSet& set) const override;
  HatForm hat_form() const override { return {0, 0, 1, 1e-300}; }
  RowScales row_scales(const Vector& shares) const override;
  View<const float> coordinates(const Data&, Rows rows, Index size, Panel<float>&,
                                Panel<float>& picked) const override;
  View<const double> coordinates(const Data&, Rows rows, Index size, Panel<double>&,
                                 Panel<double>& picked) const override;
  std::optional<Matrix> embed(const TrainingSet& set, MatrixRef points) const override;

  Matrix coefficients(const TrainingSet* set, MatrixRef x) const override;
  double training_mse(const RightHandSide&, double z,
                      const Eigen::Ref<const Matrix>& x) const override;
  Solved smoother(const TrainingSet& set, MatrixRef points, double z) const override;

  double least_useful_z() const override;
  double least_scale() const override;
  bool hides_scales() const override;
  RidgeSystem by_svd(const TrainingSet& set, const RightHandSide&) const override;
  std::optional<RidgeSystem> without(const TrainingSet&, const IndexVector& gone,
                                     const TrainingSet& rest) const override;
  // A block of I − H is never larger than the problem that is left.
  double downdate_cost() const override { return HUGE_VAL; }

 protected:
  // Of X's columns, about the mean if there is an intercept. None for a kernel.
  Vector column_variances() const { return sums_->squares / weight; }

 private:
  template <class Real>
  View<const Real> rows_of_basis(Rows rows, Index size, Panel<Real>& picked) const;
  double typical_eigenvalue() const;

  std::shared_ptr<const GramSource> source_;
  std::shared_ptr<const RowGram> sums_;
};

// See Dual::reduce_by.
RidgeSystem reduce_rows(const TrainingSet& set, Method method,
                        std::shared_ptr<const GramSource> source, const Matrix& unpenalised = {},
                        double least_z = HUGE_VAL);

// By an SVD of X that keeps its digits whatever the scales of the columns.
std::shared_ptr<const Dual> dual_by_svd(const TrainingSet& set, const Dual& rough);

// For a set whose X is a kernel. Refuses one that is asymmetric or indefinite beyond rounding.
RidgeSystem reduce_kernel(const TrainingSet& set);

}  // namespace rmtfast::sample
