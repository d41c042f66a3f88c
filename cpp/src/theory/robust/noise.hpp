// A noise as a finite mixture of normal laws, which is how the quadrature takes it.
#pragma once

#include "rmtfast/targets.hpp"
#include "theory/robust/normal_quadrature.hpp"

namespace rmtfast::theory {

// Exact for Gaussian and contaminated noise. For Student's t, good to about 1e-12 on functions
// that grow no faster than |ε|^growth, where growth ≤ df − kTailMargin.
std::vector<WeightedNormal> normal_components(const Noise& noise, double growth);

inline constexpr double kTailMargin = 0.1;

}  // namespace rmtfast::theory
