// Columns that a solver keeps apart from the others.
#pragma once

#include "data/design.hpp"

namespace rmtfast {

// The ascending columns whose variance is so far above the rest that XXᵀ would keep too few digits
// of the others: once one is `harmful` times the least that matters, all beyond `harmless` times.
// There are fewer than `rows`, and mostly none.
IndexVector dominant_columns(const Vector& variances, Index rows, double harmful, double harmless);

// The listed columns of X.
Matrix read_columns(const Design& X, const IndexVector& columns);

// X with zeros in the listed columns. A sparse X stays sparse.
Data without_columns(Data X, const IndexVector& columns);
Design without_columns(Design X, const IndexVector& columns);

}  // namespace rmtfast
