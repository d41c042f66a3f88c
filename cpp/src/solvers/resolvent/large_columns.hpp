// Columns of a wide X that dwarf the rest. In XXᵀ they would round the others away, and their
// entries of Q = (I − XᵀGX/n)/z would be lost to cancellation, so the factor leaves them out.
#pragma once

#include "data/columns.hpp"

namespace rmtfast::sample {

// The columns whose squares are far above the floor that z and the other columns put under the
// eigenvalues of XXᵀ/n + zI. There are no more of them than X has rows, and X has more columns.
IndexVector large_columns(const Data& X, double z, double n);

}  // namespace rmtfast::sample
