// What the bindings need of the path, beyond rmtfast/robust_path.hpp.
#pragma once

#include "rmtfast/robust_path.hpp"

namespace rmtfast::robust {

// robust_path, for so many columns that only the best fit may hold n×d arrays. The others have
// their coefficients and losses: see Problem::set_frugal.
RobustPath frugal_path(const Data& X, MatrixRef Y, const Loss& loss, VectorRef z,
                       const RobustOptions& options);

// Refuses a path that memory cannot hold, with no pass over X.
void require_room_for_path(const Data& X, const RobustOptions& options, bool default_grid);

}  // namespace rmtfast::robust
