// A sparse X less a centre, in fewer columns that have the same fits.
//
// Most words occur in one row. Those of one row are proportional, so under the penalty z‖β‖² they
// act as one column of their joint norm. Empty columns go, and the others come in order of
// frequency, which keeps the busy part of a block together in the cache.
#pragma once

#include <memory>

#include "data/sparse.hpp"

namespace rmtfast::iterative {

struct PackedColumns {
  // Null if the centre cannot be left to an intercept. `penalised` is 1 or 0 for each column.
  static std::shared_ptr<const PackedColumns> of(const Design& X, const Vector& penalised,
                                                 bool intercept);
  // It refers to `rows`.
  Data data() const;
  // So many rows cost about as much to factorise, for one score, as a pass does.
  Index heavy_row_count() const;

  // From B above b for the packed columns to the same for X less `centre`, and back.
  Matrix unpacked(const Matrix& coefficients) const;
  Matrix packed(const Matrix& coefficients) const;

  SparseDesign::Lines rows;
  Vector row_squares, penalised;
  // For each column of X: what is taken from it, its packed column or −1, and its part in that.
  Vector centre;
  IndexVector places;
  Vector loadings;
};

}  // namespace rmtfast::iterative
