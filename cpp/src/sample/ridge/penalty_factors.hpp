// Ridge with the penalty z Σ f_j β_j², equation (R4).
#pragma once

#include "sample/ridge/reduction.hpp"

namespace rmtfast::sample {

// Refuses factors that are not one for each column, finite, not negative and not all zero.
void require_penalty_factors(const Vector& factors, Index columns);

// Refuses unpenalised columns that do not determine their coefficients.
RidgeSystem reduce_with_factors(const TrainingSet& set, Method method);

}  // namespace rmtfast::sample
