// The head that a forecast refits on subsamples, and how its scores are judged.
#pragma once

#include "rmtfast/subsamples.hpp"

namespace rmtfast::sample {

// Scores are n×d, for all the pilot's rows.
class SubsampleHead {
 public:
  // It refers to the pilot.
  explicit SubsampleHead(const SubsamplePilot& pilot);

  // B above b at each z, from these rows.
  std::vector<Matrix> fit(const IndexVector& rows, const Vector& z) const;
  Matrix scores(const Matrix& coefficients) const;
  // Each row's loss, by which z is chosen.
  Vector row_losses(const Matrix& scores) const;
  // Each row's squared error on the scale of Y, or of one-hot targets; and beside it, for a
  // classifier, whether the row is misclassified.
  Matrix errors(const Matrix& scores) const;

 private:
  Matrix predictions(const Matrix& scores) const;

  const SubsamplePilot& pilot_;
  Matrix Y_;  // One-hot for a classifier.
};

}  // namespace rmtfast::sample
