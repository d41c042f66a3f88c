// Early signs that floats are too coarse for a Gram matrix plus zI, so that little work in them is
// thrown away. They only choose the method: its own rounding estimate still has the last word.
#pragma once

#include <optional>

#include "data/scatter.hpp"

namespace rmtfast::sample {

// In the place of a z: wherever the held-out error turns out to be least.
constexpr double kBestZ = -1;

// From a few of a tall X's rows and columns, at next to no cost.
bool sample_rules_out_floats(const TrainingSet& set, double z);

// From lower(G), by one Cholesky factorisation in floats. G is taken to have no eigenvalue along
// the unit vector `left_out`, which may be empty.
bool gram_rules_out_floats(const Matrix& G, double shift, const Vector& left_out = {});

// The training MSE without a penalty, by one such factorisation with the columns on one scale. So
// it shows what small columns explain. Nothing if columns are too nearly dependent for floats.
std::optional<double> unpenalised_mse(const Scatter& sums);

}  // namespace rmtfast::sample
