// Early signs that floats are too coarse for a Gram matrix plus zI, so that little work in them is
// thrown away. They only choose the method: its own rounding estimate still has the last word.
#pragma once

#include "data/training_set.hpp"

namespace rmtfast::sample {

// From a few of a tall X's rows and columns, at next to no cost. It misses all but plain cases.
bool sample_rules_out_floats(const TrainingSet& set, double z);

// From lower(G), by one Cholesky factorisation in floats. G is taken to have no eigenvalue along
// the unit vector `left_out`, which may be empty.
bool gram_rules_out_floats(const Matrix& G, double shift, const Vector& left_out = {});

}  // namespace rmtfast::sample
