// Checks a fit's held-out loss by a few real refits.
#pragma once

#include "sample/robust/problem.hpp"

namespace rmtfast::robust {

// `fit` is as Problem::fit gives it. Returns a warning if refits contradict its alo_loss, and else
// none. A fit that is doubtful already is not checked.
std::vector<std::string> check_by_refits(Problem& problem, const RobustFit& fit);

}  // namespace rmtfast::robust
