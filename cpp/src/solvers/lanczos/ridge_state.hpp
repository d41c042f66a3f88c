// What the queries of an iterative ridge problem share.
#pragma once

#include "solvers/lanczos/ridge_solver.hpp"
#include "solvers/lanczos/ridge_sweep.hpp"

namespace rmtfast::lanczos {

// The answer at the z that was last asked for, as callers come back to it. Swapped atomically.
template <class Answer>
using Last = std::shared_ptr<const std::pair<double, Answer>>;

// The answer that is held for z, or null. A z that went through other units is off by rounding.
template <class Answer>
Last<Answer> held_for(const Last<Answer>& last, const Vector& z) {
  const Last<Answer> held = std::atomic_load(&last);
  return held && z.size() == 1 && std::abs(held->first - z[0]) <= 1e-15 * z[0] ? held : nullptr;
}

template <class Answer>
void hold(Last<Answer>& last, double z, Answer answer) {
  std::atomic_store(&last, std::make_shared<const std::pair<double, Answer>>(z, std::move(answer)));
}

struct Solver::State {
  sample::TrainingSet set;
  fit::HeldOut rules;
  Index most_steps;
  Lazy<System> lazy_system = {};
  Lazy<Plan> lazy_plan = {};
  Last<RidgeFit> last_fit = {};
  Last<LeaveOneOut> last_scores = {};
  mutable Last<Estimate> at_best_z = {};  // What a path's runs gave, which spares scores their own.

  const System& system() const;
  const Plan& plan() const;
  // The report of a query that gave up, with the cause and the remedy.
  Report refusal(const OutOfReach& failure) const;
};

}  // namespace rmtfast::lanczos
