// A regression whose z one row decides. A classifier has none: see kLargestRowLoss.
#pragma once

#include "fit/held_out.hpp"

namespace rmtfast::fit {

// Another z must cut the other rows' held-out loss to this share, for one row to have decided.
constexpr double kDecisiveShare = 0.8;

// From the kept rows' held-out losses at the chosen z, and at a rival. Names the row that holds
// nearly all the loss at the rival, if the others would do far better there.
void warn_of_wild_row(const HeldOut& held_out, const Vector& at_best, const Vector& at_rival,
                      double rival_z, Report& report);

}  // namespace rmtfast::fit
