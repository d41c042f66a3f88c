#pragma once

#include "rmtfast/data.hpp"

namespace rmtfast {

struct ColumnMoments {
  Vector mean, variance;  // The variance is exactly 0 where a column is constant to rounding.
};

// Two passes over X. Empty weights are equal. Moments not `about_mean` are about zero.
ColumnMoments column_moments(const Data& X, const Vector& weights, bool about_mean = true);

// (X − centre)/scale, column by column, computed as it is read.
Data standardised(Data X, Vector centre, const Vector& scale);

}  // namespace rmtfast
