// A few real refits check the ALO shifts, and measure the factor c that the blocks need.
#pragma once

#include "sample/softmax/newton.hpp"

namespace rmtfast::softmax {

constexpr double kLeastFactor = 0.5, kGreatestFactor = 1.5;

// c along the path: a line in ln z around the place where it was measured, and level far from it.
struct ShiftFactor {
  double z = 1, value = 1, slope = 0;

  double at(double other_z) const;
};

struct Check {
  double factor = 1;
  // The same from the first folds alone, to compare with RefitCheck::first_ratio at another z.
  double first_ratio = NAN;
  // Mean losses over the rows that were left out.
  double alo_loss = 0, refitted_loss = 0;
  Index rows = 0;
  bool disagrees = false;
};

// B is the fit to all rows. Where `shifts` are passed, Newton must hold the factors that gave them.
class RefitCheck {
 public:
  RefitCheck(const Problem& problem, Newton& newton, const Vector& votes);

  // The factor stays 1 unless `calibrate` is set.
  Check run(const Matrix& B, double z, const Matrix& shifts, bool calibrate);

  // The denominator of (S8) over the first folds, and then the ratio itself. NaN if a refit fails.
  double first_prediction(const Matrix& B, const Matrix& shifts) const;
  double first_ratio(const Matrix& B, double z, double prediction);

 private:
  const Problem& problem_;
  Newton& newton_;
  std::vector<IndexVector> folds_;  // As many as may be refitted.
  Index first_folds_;
};

}  // namespace rmtfast::softmax
