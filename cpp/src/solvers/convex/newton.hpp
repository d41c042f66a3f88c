// Newton's method for one column of targets, warm-started from the z already solved.
#pragma once

#include <vector>

#include "rmtfast/loss.hpp"
#include "solvers/convex/side.hpp"

namespace rmtfast::convex {

// The weighted loss of one column of targets, as a function of the scores.
struct Objective {
  const Loss* loss;
  Vector y, weights;  // The weights sum to 1, but a refit sets some to 0.
  bool intercept;
  // If positive, `at` describes the Moreau envelope min ℓ(ξ) + (ξ − s)²/(2·smoothing) instead.
  double smoothing = 0;

  struct Local {
    Vector slope, curvature;  // wℓ′ and wℓ″
  };
  Local at(const Vector& scores) const;
  Vector row_losses(const Vector& scores) const;  // ℓ
  Vector losses(const Vector& scores) const { return row_losses(scores).cwiseProduct(weights); }

  // The t ≥ 0 that minimises the loss at scores + t·direction, plus linear·t + quadratic·t²/2.
  double line_search(const Vector& scores, const Vector& direction, double linear,
                     double quadratic) const;
  // The best constant score, or 0 without an intercept.
  double null_score() const;
  // Whether all samples have the same ℓ″, as under the squared loss. ALO may then be exact.
  bool is_uniform(const Vector& curvature) const;
  // False if the other rows hold one class, so that a margin loss sends the intercept to infinity.
  bool has_minimum_without(const IndexVector& rows) const;
};

class Newton {
 public:
  Newton(Side& side, Objective objective, bool mixed_precision);

  // Solves at z, and leaves the side factorised at the solution. `start` may hold scores near it.
  Report solve(double z, Index max_iterations, const Vector& start = {});
  // The least z above this one that has been solved, or infinity.
  double solved_above(double z) const;
  // Changes the loss, and keeps the last solution as a start.
  void set_loss(const Loss& loss);

  struct Refit {
    Move solution;
    Report report;
  };
  // After solve(): the fit at the same z in which `rows` have no weight. Any step below `enough`
  // score units ends the search. The side may be left with another factor.
  Refit refit_without(const IndexVector& rows, Index max_iterations, double enough = 0) const;

  const Objective& objective() const { return objective_; }
  const Move& solution() const { return point_; }
  const Objective::Local& local() const { return local_; }

 private:
  struct Node {
    double log_z;
    Move point;
    Vector tangent;  // d coef / d ln z
  };
  struct Step {
    Move move;
    bool over_budget = false;  // Conjugate gradients ran out of steps.
    bool at_aim = false;       // They solved the Newton equations as well as is ever needed.
  };
  // What a search at one z remembers between steps.
  struct Search {
    Report report;
    bool stale_factor;    // It no longer serves as a preconditioner.
    double enough = 0;    // Even an inexact step of this size ends the search.
    int idle_steps = 0;   // Exact steps in a row that changed next to nothing.
    int short_steps = 0;  // Steps that a linear piece of the loss cut short.
  };

  Newton(const Newton& full, const IndexVector& left_out);

  void predict();
  void start_from(const Vector& scores);
  double search_along(const Move& direction);
  void move_to(Move point);
  Objective::Local local_at(const Vector& scores) const;
  void factorise(const Vector& curvature);
  double curvature_change(const Vector& from, const Vector& to) const;
  double score_unit() const;
  Vector descent();
  Step direct_step();
  Step iterative_step(double unit);
  Index primal_dual_steps(Index most, bool smooth_first);
  bool factor_is_current() const;
  bool iterate(Search& search, Index max_iterations);
  void converge(Search& search, Index max_iterations);
  void escape_linear_pieces(Search& search, Index max_iterations);

  Side& side_;
  Objective objective_;
  bool mixed_precision_;
  std::vector<Node> nodes_;
  double z_ = 0, factored_z_ = 0, peak_ = 0;
  Vector factored_curvature_;
  Move point_;
  Objective::Local local_;
};

}  // namespace rmtfast::convex
