// X as the solver sees it: d features to a row, each of unit variance, the last a 1 if there is an
// intercept. Where p > n, about n features with the same inner products stand for the p columns.
#pragma once

#include "base/stripes.hpp"
#include "data/sparse.hpp"
#include "fit/penalty.hpp"
#include "solvers/softmax/row_kernels.hpp"

namespace rmtfast::softmax {

class Features {
 public:
  Features(const sample::TrainingSet& set, const fit::Penalty& penalty);

  Index rows() const { return source_.rows(); }
  Index size() const { return penalty_.size(); }
  // ‖β‖² = Σ_j penalty_j·B_j², for a column B of coordinates.
  const Vector& penalty() const { return penalty_; }
  // Of the penalised columns of X, and 0 for the others.
  const Vector& variances() const { return variances_; }

  // Keeps a copy in T, in place of any other, unless it is large or sparse.
  template <class T>
  void hold();
  // Consecutive rows as the columns of a d×count block, which `panel` may have to store.
  template <class T>
  View<const T> block(Index first, Index count, Panel<T>& panel) const;
  // For a pass that multiplies each feature `width` times, in panels that stay in the cache.
  Stripes stripes(Index width) const;
  // body(stripe, first row, the panel's features as columns)
  template <class T, class Body>
  void for_each_panel(const Stripes& stripes, Body body) const {
    std::vector<Panel<T>> panels(stripes.count());
    stripes.for_each_panel([&](Index stripe, Index first, Index count) {
      body(stripe, first, block(first, count, panels[stripe]));
    });
  }
  // Any rows, as the columns of `out`.
  template <class T>
  void gather(Rows rows, View<T> out) const;

  // Whether passes go by the stored entries of X, through the next three, rather than by blocks.
  bool sparse() const { return sparse_.has_value(); }
  // The scores of coordinates B; Σ xᵢrᵢᵀ; and lower(Σ sharesᵢ·xᵢxᵢᵀ), for the training shares.
  Matrix multiply_sparse(const Matrix& B) const;
  Matrix multiply_sparse_transposed(const Matrix& R) const;
  Matrix sparse_gram(const Vector& shares) const;

  // Coordinates, d×k, as B above b for X as it was given, and back.
  Matrix coefficients(const Matrix& coordinates) const;
  Matrix coordinates(MatrixRef coefficients) const;

 private:
  void compress(const IndexVector& free);
  Data standard_columns() const;
  template <class T>
  View<const T> held() const;

  Design given_;
  bool intercept_;
  Vector variances_;
  // With p > n: the columns that are kept as they are, the free ones first, and beside them L, with
  // LLᵀ the Gram matrix of the others.
  IndexVector large_;
  Matrix compressed_;
  Data source_;  // X, or compressed_.
  Vector centre_, inverse_scale_, penalty_;
  std::optional<SparseDesign> sparse_;
  AlignedColumns<float> floats_;
  AlignedColumns<double> doubles_;
};

}  // namespace rmtfast::softmax
