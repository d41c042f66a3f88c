// The two ways in which a pilot writes its hat matrix as U M(z) Uᵀ, less any identity term.
#pragma once

#include "solvers/ridge/kept_leverages.hpp"

namespace rmtfast::sample {

// What one thread needs for a pass at some z, a panel of rows at a time.
class PanelFits {
 public:
  virtual ~PanelFits() = default;
  // Moves to a panel, and returns its rows of U.
  virtual MatrixRef load(Index first, Index count) = 0;
  // For some of the z, from the place `start` on. Each has two columns of `diagonals`, those of
  // UMUᵀ and of its square, and d columns of `fits`, UMUᵀ(Y − ȳ)/unit. Both are contiguous.
  virtual void evaluate(Index start, View<double> diagonals, View<double> fits) = 0;
};

class HatBasis {
 public:
  virtual ~HatBasis() = default;
  // M(z)B, where each z has an equal run of B's columns.
  virtual Matrix middle(const Vector& z, MatrixRef B) const = 0;
  // Does what the threads of a pass share, and returns the maker of each one's part.
  virtual std::function<std::unique_ptr<PanelFits>()> prepare(const Vector& z) const = 0;
};

// U is orthonormal and M = diag(k), so that the diagonal of H² costs no more than that of H:
//
//   primal   H = U diag(k) Uᵀ       k = λ/(λ + z), and 1 for the intercept, whose column is last
//   dual     H = U diag(k) Uᵀ + I   k = −z/(λ + z)
//
// `targets` is Uᵀ(Y − ȳ)/unit. In the primal, `rotation` takes centred rows of X to rows of U.
std::shared_ptr<const HatBasis> primal_eigenbasis(std::shared_ptr<const TrainingSet> set,
                                                  SharedSystem system, Vector eigenvalues,
                                                  Matrix rotation, Matrix targets);
std::shared_ptr<const HatBasis> dual_eigenbasis(Vector eigenvalues, Matrix U, Matrix targets);

// U is X − x̄ with the intercept's column, and M the resolvent over n. The diagonals come from a
// path's leverages, so nothing is rotated and no eigenvector is computed.
std::shared_ptr<const HatBasis> centred_rows_basis(std::shared_ptr<const TrainingSet> set,
                                                   std::shared_ptr<const KeptLeverages> leverages,
                                                   double unit);
// Whether they are accurate at every z > 0, and the fits at their nodes are few enough to hold.
bool suits_centred_rows(const KeptLeverages& leverages);

}  // namespace rmtfast::sample
