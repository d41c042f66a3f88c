// The fit at any z with its held-out scores. Only the last fit's n×k scores are kept.
#pragma once

#include "sample/softmax/check.hpp"
#include "sample/softmax/continuation.hpp"
#include "sample/softmax/refits.hpp"

namespace rmtfast::softmax {

// What remains of a fit once the next is made. The marks are taken at several factors c, so that
// they can be read at the c that refits find later.
struct Summary {
  double z = 0, train_loss = 0, rounding_error = 0;
  Marks marks;
  double first_prediction = 0;  // For RefitCheck::first_ratio.
  Report report;
};

class HeldOut {
 public:
  explicit HeldOut(Problem& problem);

  // Whether the scores need no factor c.
  bool is_exact() const { return factors_.size() == 1; }
  bool has_groups() const { return !folds_.empty(); }
  // The rows that have no vote on z.
  Index abstentions() const { return abstentions_; }
  Continuation& fits() { return fits_; }

  // Accurate enough to choose z, or to be returned.
  Summary survey(double z);
  Summary polish(double z);
  // The held-out loss and error rate of a summary at c = `factor`.
  std::pair<double, double> read(const Summary& summary, double factor) const;

  // dc/d ln z, from a check at `checked_z` and the same refits at a z that was surveyed.
  double slope_of_factor(const Check& check, double checked_z, const Summary& summary);

  // These two are about the last z. After publish(), it must be fitted anew.
  Check check();
  SoftmaxFit publish(const Summary& summary, double factor);

 private:
  Summary fit(double z, double tolerance);

  const Problem& problem_;
  std::vector<sample::Fold> folds_;
  Newton newton_;
  Continuation fits_;
  Vector votes_, factors_;
  Index abstentions_;
  RefitCheck check_;
  double z_ = 0;
  Matrix shifts_;
};

}  // namespace rmtfast::softmax
