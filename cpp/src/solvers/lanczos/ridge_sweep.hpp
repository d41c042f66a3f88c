// Held-out residuals along z, from Lanczos runs on the targets and on vectors that probe I − H.
//
// A row's leave-one-out residual is r_i/s_i, for its slack s_i = (I − H)_ii. For a vector ε of
// random signs, ε_i((I − H)ε)_i has the mean s_i, so the mean ŝ of m of those and its variance v
// give 1/s² ≈ 1/(ŝ² + 3v), with no bias of order 1/m. A unit vector gives one slack exactly.
#pragma once

#include "fit/held_out.hpp"
#include "solvers/lanczos/ridge_system.hpp"

namespace rmtfast::lanczos {

// A right-hand side.
struct Lane {
  enum class Kind { target, probe, unit } kind;
  Index index;                   // The output, the probe's number, or the row.
  const Refit* refit = nullptr;  // Of a target.
};
using Lanes = std::vector<Lane>;

// What lanes add up to at one z. Residuals are weighted, and d×n.
struct Estimate {
  Matrix residuals, refitted;
  Index probes = 0;
  Vector sums, squares;  // Of the probes' values, for each row.
  Vector exact;          // The slacks that unit vectors gave, and otherwise NaN.

  explicit Estimate(const System& system);
  void add_probes(const Estimate& other);
};

struct Slacks {
  Slacks(const System& system, const Estimate& estimate, double z);
  Vector values;  // √(ŝ² + 3v), with ŝ raised to the least that a slack can be.
  Vector noise;   // v, relative to their squares.
  double sum;     // Of ŝ: n less the degrees of freedom.
};

// The lanes of a problem, and how accurately they are solved.
class Plan {
 public:
  Plan(const System& system, const fit::HeldOut& rules);
  Plan(const Plan&) = delete;

  // Few rows get a unit vector each and no probes, in double precision.
  bool is_exact() const { return probes_ == 0; }
  bool refits() const { return !refits_.empty(); }
  // The targets, their refits, the unit vectors and the first probes.
  Lanes lanes() const;
  static Lanes probes(Index first, Index count);

 private:
  Index outputs_, probes_ = 0;
  std::vector<Refit> refits_;
  std::vector<Index> exact_rows_;
};

// The lanes from `first` on that make one block, of the width at which products are fastest.
template <class T>
Index block_width(const System& system, Index first, Index lanes) {
  const Index best = (system.is_sparse() ? 2 : 8) * Block<T>::kLine;
  return lanes - first <= best * 3 / 2 ? lanes - first : best;
}
template <class T>
Block<T> right_hand_sides(const System& system, const Lanes& lanes);

// Bytes for the Lanczos vectors of one query.
double basis_room();

class Sweep {
 public:
  Sweep(const System& system, Lanes lanes, bool exact);
  ~Sweep();

  // Runs in floats until they are too coarse for a z, and then anew in doubles. Throws OutOfReach.
  std::vector<Estimate> at(const Vector& z, Index most_steps);
  Index steps() const;
  // Whether it gives what a new sweep would.
  bool has_first_precision() const { return floats_ || exact_ || !system_.suits_floats(); }
  // Whether one more z costs only the steps that it adds.
  bool keeps_whole_basis() const;

 private:
  template <class T>
  class Runs;

  const System& system_;
  Lanes lanes_;
  bool exact_;
  std::unique_ptr<Runs<float>> floats_;
  std::unique_ptr<Runs<double>> doubles_;
};

// What divides each row of `refitted`, or else of `residuals`, to give its held-out residuals.
Vector held_out_divisors(const Estimate& estimate, const Slacks& slacks, const Vector& shares);

}  // namespace rmtfast::lanczos
