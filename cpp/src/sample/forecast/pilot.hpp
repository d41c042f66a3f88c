// A pilot sample in the eigenbasis of its hat matrix H, where the diagonal of H² costs no more
// than that of H. With orthonormal U and M = I − H:
//
//   primal   H = U diag(k) Uᵀ       k = λ/(λ + z), and 1 for the intercept
//   dual     H = U diag(k) Uᵀ + I   k = −z/(λ + z)
#pragma once

#include <functional>

#include "sample/ridge/solver.hpp"

namespace rmtfast::sample {

// A panel of rows, each left out in turn, at one z.
struct PilotPanel {
  Index first, z_index;
  MatrixRef U;
  MatrixRef residuals;     // e_i, rows × d, column-major, in units of Pilot::unit().
  const double* diagonal;  // (U diag(k) Uᵀ)_ii
  const double* slack;     // 1 − h_i
  const double* gamma;     // γ_i = Σ_{j≠i} H_ij²/(1 − h_i)²
};

// What the eigenvalues alone say at one z.
struct PilotTraces {
  double delta;      // 1 + δ = 1/(1 − mean h)
  double inflation;  // n·tr M⁴/(tr M²)²: by this, correlated residuals widen a mean's variance.
  bool saturated;    // Whether every direction of the features is fitted nearly in full.
};

class Pilot {
 public:
  explicit Pilot(const Ridge& ridge);
  // Ridge on features with the Gram matrix lower(K). `set` is checked; its X gives only the rows.
  Pilot(Matrix K, TrainingSet set);

  Index rows() const { return set().rows(); }
  Index directions() const { return eigenvalues_.size(); }
  const TrainingSet& set() const { return *set_; }
  double unit() const { return unit_; }
  // The range of the eigenvalues that are not 0.
  linalg::Interval spectrum() const { return spectrum_; }

  // Those of the Gram matrix over n, and Uᵀ(Y − ȳ)/unit. A direction of eigenvalue 0 is not fitted,
  // unless it is the intercept's.
  const Vector& eigenvalues() const { return eigenvalues_; }
  const Matrix& targets() const { return targets_; }

  Vector kernel(double z) const;  // k
  PilotTraces traces(double z) const;
  // One pass over the rows.
  void sweep(const char* stage, const Vector& z,
             const std::function<void(const PilotPanel&)>& visit) const;

 private:
  // Whether H has no identity term, so that U needs a column for the intercept.
  bool primal() const { return form_.constant != 0; }
  void adopt(Vector eigenvalues, const Matrix& vectors);
  void rotate(Index first, View<double> U) const;

  std::shared_ptr<const TrainingSet> set_;
  SharedSystem system_;  // Null for a kernel.
  HatForm form_;
  Vector eigenvalues_;  // In the primal the last belongs to the intercept, and is a placeholder.
  linalg::Interval spectrum_;
  Matrix basis_;        // Takes centred rows of X to rows of U. Primal only.
  Matrix coordinates_;  // U, unless it is too large to keep.
  Matrix targets_;      // Uᵀ(Y − ȳ)/unit
  double unit_ = 1;
};

}  // namespace rmtfast::sample
