// The sums behind a leave-one-out curve, by the fastest pass that keeps their digits.
#pragma once

#include "solvers/ridge/curve.hpp"

namespace rmtfast::sample {

// What leave_one_out_sums gives, to the reduction's tolerance, from panels side by side. Leverages
// are found in floats where the estimate (R6) of what that adds allows it. `also` sees every
// panel, from several threads at once, and again if floats prove too coarse.
CurveSums path_sums(const TrainingSet& rows, const RidgeSystem& system, const Vector& z,
                    const fit::HeldOut& rules, const Visitor& also = {});

}  // namespace rmtfast::sample
