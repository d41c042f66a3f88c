#pragma once

#include "rmtfast/ridge.hpp"

namespace rmtfast::sample {

// Adds a warning that names the row, if one row decides a regression's z.
void check_for_wild_row(const Ridge& ridge, RidgeCurve& curve);

}  // namespace rmtfast::sample
