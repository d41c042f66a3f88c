// The error rate once the leave-one-out scores gain or lose some noise. Noise that is gained is
// added, and errors are counted. Noise that is lost takes simulation–extrapolation: add λ times it,
// count the errors, and follow their curve back to λ = −1.
#pragma once

#include "fit/held_out.hpp"
#include "forecast/pilot.hpp"

namespace rmtfast::sample {

// A pilot's classes, and the decisions by which its path counts errors.
class PilotClasses {
 public:
  // Refuses a Y that is not one-hot. It refers to the pilot.
  explicit PilotClasses(const Pilot& pilot);

  const IndexVector& labels() const { return held_out_.classes.labels; }
  // rows × d, in units of Pilot::unit().
  Matrix scores(const PilotPanel& panel) const;
  // The same after equations (C1) and (C2).
  Matrix decisions(const PilotPanel& panel) const;

  struct Count {
    Vector wrong;  // 1 for each row that the path counts as an error, else 0.
    double trust;  // From 0, if these rows show no signal, to 1.
  };
  // From the `scores` of all rows.
  Count count(Matrix scores) const;

 private:
  const Pilot& pilot_;
  fit::HeldOut held_out_;
};

// Enough draws of the noise that theirs is a small part of the error, within a bound on the work.
Index noise_draws(Index rows, Index classes);

struct ErrorRate {
  double value;
  double variance;       // Were the rows independent.
  double gain_variance;  // The same for its difference from the baseline's rate.
  double of_pilot;       // The leave-one-out error rate that it started from.
};

// One z and one amount of noise. It refers to the pilot and its classes.
class ErrorCounts {
 public:
  ErrorCounts(const Pilot& pilot, const PilotClasses& classes);

  // `noise` has d columns for each draw, and `variance_share` of its variance is gained or lost.
  // `baseline` is empty, or 1 for each row of the pilot that is misclassified today, else 0.
  void add(const PilotPanel& panel, MatrixRef noise, double variance_share,
           const Vector& baseline = {});
  // Takes in other rows.
  void merge(const ErrorCounts& other);
  ErrorRate error_rate(bool noise_is_lost) const;

 private:
  const Pilot& pilot_;
  const PilotClasses& classes_;
  Vector errors_;    // Σ_i of row i's error rate at each λ and then in the baseline,
  Matrix products_;  // and of their outer product.
};

}  // namespace rmtfast::sample
