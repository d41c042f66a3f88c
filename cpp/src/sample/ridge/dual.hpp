// Ridge on the n×n side, which needs only the rows' inner products.
#pragma once

#include "sample/ridge/reduction.hpp"

namespace rmtfast::sample {

// Where those inner products come from.
class GramSource {
 public:
  virtual ~GramSource() = default;

  // lower(Σw·AAᵀ), in floats if the method says so. It may be off along √w if there is an
  // intercept.
  virtual RowGram gather(const TrainingSet& set, Method method) const = 0;
  // The coefficients Aᵀα.
  virtual Matrix expand(const TrainingSet& set, const Reduction& dual, MatrixRef alpha) const = 0;
  // The inner products of the centred rows with centred `points`, which are columns.
  virtual Matrix against(const TrainingSet& set, const Reduction& dual, MatrixRef points) const = 0;
};

// Sums blocks of X's columns.
std::shared_ptr<const GramSource> feature_gram();

RidgeSystem reduce_rows(const TrainingSet& set, Method method,
                        std::shared_ptr<const GramSource> source);

}  // namespace rmtfast::sample
