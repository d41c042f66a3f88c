#pragma once

#include "rmtfast/mixture.hpp"

namespace rmtfast::theory {

// The same mixture, held as diagonal or shared if its dense covariances are all diagonal, or all
// multiples of one matrix. That costs an eigendecomposition at most, and pays over many solves.
Mixture simplified(const Mixture& mixture);

}  // namespace rmtfast::theory
