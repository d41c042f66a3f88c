// Real fits without a block of columns.
#pragma once

#include "rmtfast/importance.hpp"

namespace rmtfast::explain {

// A rise by this share of the loss is worth a refit.
constexpr double kLargeRise = 0.02;
constexpr const char* kRefitting = "Refitting without each column";

// Refuses bounds that do not cut `columns` into blocks.
Index count_blocks(const IndexVector& bounds, Index columns);

// X without `count` columns from `first` on.
Data without_columns(const Data& X, Index first, Index count);

// `options`, with the weights and folds of `head`.
template <class Options>
Options on_same_rows(const FittedHead& head, Options options) {
  options.sample_weight = head.sample_weight;
  options.groups = head.groups;
  options.gap = head.gap;
  return options;
}

// The held-out scores of `head`, at its z, with X for its features.
Matrix refitted_scores(const FittedHead& head, const Data& X);

// How many of those take about a second. A large head still gets a few.
Index affordable_refits(const FittedHead& head);

}  // namespace rmtfast::explain
