#pragma once

#include <optional>
#include <string>

#include "rmtfast/grid_edge.hpp"

namespace rmtfast::bindings {

// As Python's results spell it: None, "lower" or "upper".
inline std::optional<std::string> edge_name(GridEdge edge) {
  if (edge == GridEdge::none) return std::nullopt;
  return edge == GridEdge::lower ? "lower" : "upper";
}

}  // namespace rmtfast::bindings
