// Ridge on more outputs than are worth copying. Blocks of Y's columns stream past the reduction of
// `ridge`, whose own targets, such as a few of those columns, only guide a default grid.
// Y has a row for each row of X. The rotated rows, n × min(n, p) numbers, are held meanwhile.
#pragma once

#include "rmtfast/ridge.hpp"

namespace rmtfast {

// Refuses a Gram matrix of an order whose eigenvectors LAPACK cannot give, as the others will.
RMTFAST_API void require_streamable(Index order);

// ridge_path, for Y.
RMTFAST_API RidgeCurve streamed_path(const Ridge& ridge, const Data& Y, VectorRef z = Vector());

struct OutputErrors {
  Matrix mse;  // A row for each z, and a column for each output.
  Report report;
};
// Its loo_mse_by_output alone, which needs no z between the given ones.
RMTFAST_API OutputErrors held_out_errors(const Ridge& ridge, const Data& Y, VectorRef z);
// The weighted mean squared errors at these rows, which `ridge` should be without.
// `weights` has a value for each of them.
RMTFAST_API OutputErrors test_errors(const Ridge& ridge, const Data& Y, const IndexVector& rows,
                                     const Vector& weights, VectorRef z);

// Each output's least leave-one-out error on a default grid.
struct OutputMinima {
  Vector grid;
  Vector z, mse;
  std::vector<GridEdge> edge;
  Report report;
};
// GCV scouts, so that exact errors are needed at a few z only. `ridge` must have no groups or gap.
RMTFAST_API OutputMinima output_minima(const Ridge& ridge, const Data& Y);

}  // namespace rmtfast
