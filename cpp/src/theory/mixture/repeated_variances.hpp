#pragma once

#include "theory/mixture/structure.hpp"

namespace rmtfast::theory {

// `full` serves covariances that are diagonal, with the columns of `variances`. If few of its rows
// are distinct, as when they are isotropic, the result factors and takes traces at a cost that does
// not depend on p, and turns to `full` only for vectors. Otherwise the result is `full`.
std::unique_ptr<Inverse<Complex>> merge_repeats(const Matrix& variances,
                                                std::unique_ptr<Inverse<Complex>> full);

}  // namespace rmtfast::theory
