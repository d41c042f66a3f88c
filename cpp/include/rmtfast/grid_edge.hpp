// Whether a grid of z was wide enough to hold the best one.
#pragma once

namespace rmtfast {

// The end of a grid at which the criterion is least and still falling.
enum class GridEdge { none, lower, upper };

}  // namespace rmtfast
