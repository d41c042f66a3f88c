// r = z(K + zI)⁻¹b at every z from one Lanczos run, for a positive semidefinite K and each column b
// of a block. A shift leaves the Krylov space alone, so with KV = VT + …,
//
//   r ≈ V(T/z + I)⁻¹e₁‖b‖
//
// which is what conjugate gradients would give. Like theirs, it needs no reorthogonalisation.
#pragma once

#include <functional>
#include <memory>

#include "data/block.hpp"

namespace rmtfast::lanczos {

// The residual of the equations bounds the error, so a solution that is returned meets `tolerance`.
struct Goal {
  double tolerance;              // Of r, relative to its norm;
  bool of_coefficients = false;  // or of Aᵀr, for K = AAᵀ.
  double rounding = 0;           // The most that ε‖K‖/z may be, which no step can make up for.
  Index most_steps = 0;
};

// Beyond this ε‖K‖/z, no goal is worth pursuing.
constexpr double kMostRounding = 5e-3;

// What is thrown where a goal cannot be met.
struct OutOfReach {
  bool by_rounding;
  double z;
  Index steps;
  double condition;  // ‖K‖/z
};

template <class T>
class Lanczos {
 public:
  using Product = std::function<void(const Block<T>& v, Block<T>& Kv)>;
  // The basis is kept while it fits in `room` bytes, and the rest is computed again when it is
  // needed. Products round as if K's norm were greater by `cancelled`.
  Lanczos(Product product, Block<T> B, double room, double cancelled);

  // r at each z. The run goes on from where it stopped, and r does not depend on earlier calls.
  std::vector<Block<T>> solve(const Vector& z, const Goal& goal);
  // Column c at z[c], with no basis kept. The run must be new.
  Block<T> solve_each(const Vector& z, const Goal& goal);

  Index steps() const { return alpha_.size(); }
  // ε‖K‖/z, by what the steps so far show of K.
  double rounding(double z) const;
  bool keeps_whole_basis() const { return steps() <= capacity_; }

 private:
  using Shared = std::shared_ptr<const Block<T>>;
  class Factorisation;

  Shared successor(Index j, const Shared& before, const Shared& current, Vector& alpha,
                   Vector& beta) const;
  void step();
  void advance(Factorisation& factors, const Goal& goal);

  Product product_;
  Index capacity_;
  double cancelled_, norm_ = 0;
  // Vector j is kept as β_j·v_j, which saves a pass. β_0 = ‖b‖. Each entry is for all columns.
  std::vector<Vector> alpha_, beta_;
  std::vector<Shared> basis_;
  Shared before_, current_;
  mutable std::shared_ptr<Block<T>> spare_;
};

}  // namespace rmtfast::lanczos
