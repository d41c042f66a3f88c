// A pilot sample: the spectrum of its hat matrix H = I − M, and passes that leave out each row.
#pragma once

#include <functional>
#include <optional>

#include "base/stripes.hpp"
#include "forecast/hat_basis.hpp"

namespace rmtfast::sample {

// A panel of rows, each left out in turn, at one z.
struct PilotPanel {
  Index first, z_index;
  MatrixRef U;             // The rows in the pilot's HatBasis.
  MatrixRef residuals;     // e_i, rows × d, column-major, in units of Pilot::unit().
  const double* diagonal;  // h_i, or in the dual h_i − 1.
  const double* slack;     // 1 − h_i
  const double* gamma;     // γ_i = Σ_{j≠i} H_ij²/(1 − h_i)²
  Index stripe;
};

// What the eigenvalues alone say at one z.
struct PilotTraces {
  double delta;      // 1 + δ = 1/(1 − mean h)
  double inflation;  // n·tr M⁴/(tr M²)²: by this, correlated residuals widen a mean's variance.
  bool saturated;    // Whether every direction of the features is fitted nearly in full.
};

class Pilot {
 public:
  // It starts from the leverages that a path has left with `ridge`, where they are good enough.
  explicit Pilot(const Ridge& ridge);
  // Ridge on features with the Gram matrix lower(K). `set` is checked; its X gives only the rows.
  Pilot(Matrix K, TrainingSet set);

  Index rows() const { return set().rows(); }
  Index directions() const { return eigenvalues_.size(); }
  const TrainingSet& set() const { return *set_; }
  double unit() const { return unit_; }
  // The range of the eigenvalues that are not 0.
  linalg::Interval spectrum() const { return spectrum_; }

  // Those of the Gram matrix over n. A direction of eigenvalue 0 is not fitted, unless it is the
  // intercept's.
  const Vector& eigenvalues() const { return eigenvalues_; }
  // (Y − ȳ)/unit along the eigenvectors. Empty if the pilot started from a path's leverages.
  const Matrix& targets() const { return targets_; }
  const HatBasis& basis() const { return *basis_; }

  PilotTraces traces(double z) const;
  // For a pass in which each stripe holds a product of Uᵀ with so many columns.
  Stripes stripes(Index columns = 0) const;
  // One pass over the rows. A panel is visited at each z in turn, and any stripes go side by side.
  using Visit = std::function<void(const PilotPanel&)>;
  void sweep(const char* stage, const Vector& z, const Visit& visit,
             std::optional<Stripes> stripes = {}) const;

 private:
  // Whether H has no identity term, so that U needs a column for the intercept.
  bool primal() const { return form_.constant != 0; }
  void adopt_system(SharedSystem system, const Vector& eigenvalues);
  void adopt_eigenvectors(const Matrix& vectors);
  void visit_panel(PanelFits& fits, Index stripe, Index first, Index count, Index z_count,
                   const Visit& visit) const;

  std::shared_ptr<const TrainingSet> set_;
  SharedSystem system_;  // Null for a kernel.
  HatForm form_;
  Vector eigenvalues_;  // In the primal the last belongs to the intercept, and is a placeholder.
  linalg::Interval spectrum_;
  std::shared_ptr<const HatBasis> basis_;
  Matrix targets_;
  double unit_ = 1;
};

}  // namespace rmtfast::sample
