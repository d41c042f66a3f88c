// A real fit without a block of columns.
#pragma once

#include "rmtfast/importance.hpp"

namespace rmtfast::explain {

// The held-out scores of `head`, at its z, without `count` columns from `first` on.
Matrix refitted_scores(const FittedHead& head, Index first, Index count);

}  // namespace rmtfast::explain
