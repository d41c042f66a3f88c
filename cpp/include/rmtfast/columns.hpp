// Passes over the columns of a sample, outside any fit.
#pragma once

#include "rmtfast/data.hpp"

namespace rmtfast {

struct ColumnMoments {
  Vector mean, variance;  // The variance is exactly 0 where a column is constant to rounding.
};

// Two passes over X. Empty weights are equal. Moments not `about_mean` are about zero.
RMTFAST_API ColumnMoments column_moments(const Data& X, const Vector& weights = {},
                                         bool about_mean = true);

// (X − centre)/scale, column by column, computed as it is read. A sparse X stays sparse.
RMTFAST_API Data standardised(Data X, Vector centre, const Vector& scale);

// Reads all of X, which messages call `name`, and refuses its first NaN or infinity.
RMTFAST_API void require_finite_data(const char* name, const Data& X);

}  // namespace rmtfast
