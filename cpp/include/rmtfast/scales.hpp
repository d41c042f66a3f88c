// The range and the scale that each column should have before a head is fitted, from the data.
#pragma once

#include "rmtfast/layer.hpp"
#include "rmtfast/ridge.hpp"

namespace rmtfast {

// One entry for each column. A cell beyond its column's fences is wild. They lie four times the
// width of the column's bulk outside it, or further if the column has few distinct values; the bulk
// is all but the outer 2% of those values. A constant column has infinite fences.
struct ColumnRanges {
  Vector lower_fence, upper_fence;
  Vector least, greatest;   // Of the cells that are not wild.
  IndexVector wild_cells;   // How many are.
  IndexVector wildest_row;  // The furthest out, or −1.
  Vector wildest_value;
};

// The fences come from at most 1,024 rows, and the rest from one pass. With `shared_units`, as for
// pixels, no bulk counts as narrower than the median one.
RMTFAST_API ColumnRanges column_ranges(const Data& X, bool shared_units = false);

// X with each finite cell brought within [low, high] of its column, computed as it is read. The
// bounds may be infinite. A sparse X stays sparse.
RMTFAST_API Data clipped(Data X, Vector low, Vector high);

// A ridge penalty for each block of columns, as a multiple of the least, by MacKay's maximisation
// of the evidence. `blocks` numbers each column's block from 0. The fit has an intercept.
RMTFAST_API Vector block_penalties(const Data& X, MatrixRef Y, const IndexVector& blocks,
                                   const Vector& sample_weight = {});

// For each input j of the layer, the mean over the rows of ‖∂S/∂s_j‖², where S = coefᵀσ(Ws + b).
// With several outputs it is an unbiased estimate, from one random sum of them in each row.
RMTFAST_API Vector input_sensitivities(const Layer& layer, const Data& inputs, MatrixRef coef);

// Factors for the columns of W that favour the inputs which a ridge head uses, and keep the mean
// square of Ws. They depend on Y, so held-out scores of the same rows flatter the scaled layer.
RMTFAST_API Vector input_scales(const Layer& layer, const Data& inputs, MatrixRef Y,
                                const RidgeOptions& options = {});

}  // namespace rmtfast
