// The vectorised activations.
#pragma once

#include "rmtfast/layer.hpp"

namespace rmtfast {

// values[i] = σ(values[i] + shifts[i]), evaluated in double; `shifts` may be null.
// False, with `values` unspecified, if an argument of σ is not finite.
template <class T>
[[nodiscard]] bool activate(Activation activation, T* values, Index count,
                            const double* shifts = nullptr);

}  // namespace rmtfast
