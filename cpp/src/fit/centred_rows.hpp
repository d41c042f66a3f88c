// Columns that were centred beforehand make each row minus the sum of the others. With p ≥ n − 1
// and no intercept, a fit then recovers the target of a row that it has not seen.
#pragma once

#include "data/scatter.hpp"

namespace rmtfast::sample {

// The warning for Report::warnings, or none. Most X are cleared by their first few columns.
std::vector<Warning> centring_warnings(const TrainingSet& set);
// The same for a fit without an intercept, from sums about the mean.
std::vector<Warning> centring_warnings(const Scatter& sums);

}  // namespace rmtfast::sample
