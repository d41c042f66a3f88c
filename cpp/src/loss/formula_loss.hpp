// A Loss from a branch-free scalar formula, Formula::at(y, s), vectorised over batches.
#pragma once

#include <algorithm>

#include "loss/consistency.hpp"
#include "simd/dispatch.hpp"
#include "simd/elementary.hpp"

namespace rmtfast {

struct Derivatives {
  double value, first, second;
};

// Short enough that a batch's scratch arrays stay in the first-level cache.
constexpr Index kBatch = 128;

template <class Body>
void for_each_batch(Index count, Body body) {
  for (Index first = 0; first < count; first += kBatch)
    body(first, std::min(kBatch, count - first));
}

// NaN if any argument is NaN, else 0. Adding it restores a NaN that a comparison has dropped.
RMTFAST_INLINE double nan_if_any(double a, double b, double c = 0) {
  const double sum = std::fabs(a) + std::fabs(b) + std::fabs(c);
  return sum == sum ? 0 : sum;
}

template <class Formula>
class FormulaLoss : public BuiltInLoss {
 public:
  FormulaLoss(Formula formula, Traits traits) : BuiltInLoss(std::move(traits)), formula_(formula) {}

  void evaluate(Index count, const double* y, const double* score, double* value, double* first,
                double* second) const override {
    for_each_batch(count, [&, formula = formula_](Index begin, Index size) {
      double unwanted[3][kBatch];
      double* const values = value ? value + begin : unwanted[0];
      double* const firsts = first ? first + begin : unwanted[1];
      double* const seconds = second ? second + begin : unwanted[2];
      simd::run([=] {
#pragma omp simd
        for (Index k = 0; k < size; ++k) {
          const Derivatives at = formula.at(y[begin + k], score[begin + k]);
          const double poison = nan_if_any(y[begin + k], score[begin + k]);
          values[k] = at.value + poison;
          firsts[k] = at.first + poison;
          seconds[k] = at.second + poison;
        }
      });
    });
  }

 protected:
  Formula formula_;
};

}  // namespace rmtfast
