// Rows chosen from several matrices. Any number of changes leaves one level of indirection.
#pragma once

#include "rmtfast/data.hpp"

namespace rmtfast::sample {

// The listed rows of X, which must be in range.
Data keep_rows(const Data& X, const IndexVector& rows);
// The rows of `top`, then those of `bottom`.
Data stack_rows(const Data& top, const Data& bottom);

// 0 … n − 1 without the ascending `rows`.
IndexVector complement(const IndexVector& rows, Index n);

}  // namespace rmtfast::sample
