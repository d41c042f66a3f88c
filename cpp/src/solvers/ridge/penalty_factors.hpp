// Ridge with the penalty z Σ f_j β_j², equation (R4).
#pragma once

#include "solvers/ridge/reduction.hpp"

namespace rmtfast::sample {

// Refuses unpenalised columns that do not determine their coefficients.
RidgeSystem reduce_with_factors(const TrainingSet& set, Method method);

}  // namespace rmtfast::sample
