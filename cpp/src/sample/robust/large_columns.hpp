// Columns so much larger than the rest that XXᵀ would keep too few digits of the others.
#pragma once

#include "data/design.hpp"

namespace rmtfast::robust {

// Their ascending places, from the columns' variances. There are fewer than `rows`, and mostly
// none.
IndexVector large_columns(const Vector& variances, Index rows);

// The listed columns of X.
Matrix read_columns(const Design& X, const IndexVector& columns);

// X with zeros in the listed columns.
Design without_columns(Design X, const IndexVector& columns);

}  // namespace rmtfast::robust
