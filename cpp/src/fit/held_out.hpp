// The rules for rows that every head follows: which of them are fitted, which leave a fit together,
// and how each counts in a held-out loss and in an error rate.
#pragma once

#include <functional>

#include "data/training_set.hpp"
#include "fit/folds.hpp"

namespace rmtfast::fit {

// The classes of a classifier's rows, numbered from 0. A regression has none.
struct Classes {
  IndexVector labels = {};
  Index count = 0;

  // From targets that code them: by the sign of one column, or by the greatest of several.
  static Classes coded_in(MatrixRef Y);
  Classes of_rows(const IndexVector& rows) const;
};

// So that no wild row decides z, a classifier's row counts for at most this many times the loss of
// scores that are all zero.
constexpr double kLargestRowLoss = 20;
// The score of a class that a fit has no row of. Its probability is then below 1e-13.
constexpr double kAbsentClassScore = -30;

// What leaving out a fold adds to the score of class c in a fit with an intercept alone. That class
// has `share` of the weight. The fold has `gone` of it, of which `own` is in that class.
struct Departure {
  const Fold& fold;
  Index c;
  double share, own, gone;

  double share_left() const { return (share - own) / (1 - gone); }
};
using InterceptShift = std::function<double(const Departure&)>;

// `alone` tells that each lone row is the only one of its class. See HeldOut::lone.
Warning lone_rows_warning(Index lone, Index rows, bool alone, bool can_choose_z);

// Rows are numbered among the kept ones, those of positive weight, unless a comment says otherwise.
struct HeldOut {
  // `classes` and `groups` are of all the caller's rows.
  HeldOut(const sample::TrainingSet& set, sample::RowSplit rows, const Classes& classes,
          IndexVector groups, Index gap);
  // The same rows in about `most` folds, for a solver that refits each.
  HeldOut in_fewer_folds(Index most) const;

  Index count() const { return shares.size(); }
  bool classifies() const { return classes.count > 0; }
  // Whether these rows leave a fit with none of each class.
  VectorOf<bool> classes_lost(const IndexVector& left_out) const;

  // The mean of each row's held-out loss. `loss_at_zero` is that of scores that are all zero.
  double mean_loss(const Vector& row_losses, double loss_at_zero) const;
  // Held-out scores as new rows would get them: see the definition. `shift` must be what the
  // solver's own way of leaving rows out gives. One column of scores is that of class 1.
  // It may be called from several threads. `stretch` is the head's own power in equation (C2).
  Matrix decisions(Matrix scores, const InterceptShift& shift, double stretch = 1) const;
  // Equation (C2), which `decisions` includes, for the rows from `first` on. `centres` are the
  // columns' usual scores.
  void stretch_own_scores(Matrix& scores, const Vector& centres, Index first = 0,
                          double stretch = 1) const;
  // Whether a design has given the classes the same number of rows or groups, or nearly.
  bool has_equal_classes() const { return stretches_.size() > 0; }
  // The covariance of class c's indicator with these scores for it.
  double margin(Index c, VectorRef scores) const;
  // The `stretch` of a loss that flattens as margins grow, from the margin of the training scores,
  // summed over the classes: equation (S10).
  double flattened_stretch(MatrixRef held_out_scores, double trained_margin) const;
  // Equation (C3): the standard errors by which decisions go with the labels.
  double agreement(MatrixRef decisions) const;
  // The weighted share of rows whose decisions miss their class. NaN if it cannot be told.
  double error_rate(MatrixRef decisions) const;

  sample::RowSplit rows;  // Numbered as the caller's.
  IndexVector groups;     // With the gap, as they were given.
  Index gap;
  Folds folds;
  bool intercept;
  Vector shares;  // ω
  Classes classes;
  Vector class_shares;
  IndexVector class_sizes;
  IndexVector folds_of_class;  // If each fold, as first given, is of one class.

  // A lone row takes its whole class with it. It is an error at every z, and least wrong in a fit
  // that says nothing, so it has no share in the loss. The other rows' shares sum to 1.
  VectorOf<bool> lone;
  Vector loss_shares;
  // False if fewer than two classes have other rows. All rows then keep their share in the loss.
  bool can_choose_z = true;
  // What is wrong with the held-out scores at every z.
  std::vector<Warning> warnings;

 private:
  void find_lone_rows();
  void find_equal_classes();
  void unshift_rows(Matrix& scores, const InterceptShift& shift) const;
  void unshift_folds(Matrix& scores, const InterceptShift& shift) const;

  Vector stretches_;  // Each row's factor in equation (C2), if the classes are equal.
};

// The rules for labels alone, with no X.
HeldOut held_out_labels(const Classes& classes, const Vector& sample_weight,
                        const IndexVector& groups = {});

}  // namespace rmtfast::fit
