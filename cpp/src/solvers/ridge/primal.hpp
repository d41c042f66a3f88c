// Ridge on the p×p side.
#pragma once

#include "solvers/ridge/reduction.hpp"

namespace rmtfast::sample {

RidgeSystem reduce_columns(const TrainingSet& set, Method method, double least_z = HUGE_VAL);
// From sums alone. What removing rows has `cancelled` is counted in them.
RidgeSystem reduce_columns(std::shared_ptr<const Scatter> sums, Method method, bool intercept);

// A reduction whose fields the caller fills in. It can neither be improved nor lose rows.
std::shared_ptr<Reduction> bare_primal();

}  // namespace rmtfast::sample
