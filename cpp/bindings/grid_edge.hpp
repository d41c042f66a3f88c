#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rmtfast/grid_edge.hpp"

namespace rmtfast::bindings {

// As Python's results spell it: None, "lower" or "upper".
inline std::optional<std::string> edge_name(GridEdge edge) {
  if (edge == GridEdge::none) return std::nullopt;
  return edge == GridEdge::lower ? "lower" : "upper";
}

inline std::vector<std::optional<std::string>> edge_names(const std::vector<GridEdge>& edges) {
  std::vector<std::optional<std::string>> names;
  for (const GridEdge edge : edges) names.push_back(edge_name(edge));
  return names;
}

}  // namespace rmtfast::bindings
