// The scale of Huber's residuals, from held-out fits of any kind.
#pragma once

#include <functional>
#include <optional>

#include "rmtfast/types.hpp"

namespace rmtfast::robust {

// Held-out residuals and their weights, or nothing where the fit is unsound.
using HuberResiduals =
    std::function<std::optional<std::pair<Vector, Vector>>(double z, double threshold)>;

// The least robust scale that these residuals reach over z. `grid` is the squared loss's.
double least_huber_scale(const Vector& y, const Vector& weights, const Vector& grid,
                         const HuberResiduals& held_out);

}  // namespace rmtfast::robust
