// The penalty z Σ f_j β_j² of every head. A solver sees each column of positive factor over √f,
// which makes the penalty the plain z‖β‖², and a list of the columns of factor 0, which carry none.
#pragma once

#include "data/training_set.hpp"

namespace rmtfast::fit {

// The second derivative of z·β², beside a loss whose own is ℓ″.
constexpr double penalty_curvature(double z) { return 2 * z; }

class Penalty {
 public:
  // Refuses factors that are not one for each column, finite, not negative and not all zero. Empty
  // ones stand for ones.
  Penalty(const Vector& factors, Index columns);

  // Ascending.
  const IndexVector& free_columns() const { return free_; }
  // 1 for each penalised column, and 0 for each free one.
  Vector indicator() const;

  // X as a solver sees it; and the first p rows of coefficients for that, as those for X, and back.
  Data scaled(const Data& X) const;
  void to_given_columns(Matrix& coefficients) const;
  void to_scaled_columns(Matrix& coefficients) const;

  // QR = √ω(Z − z̄), for the free columns Z. Refuses those that do not determine their coefficients.
  struct Basis {
    Matrix Q, R;
  };
  Basis free_basis(const sample::TrainingSet& set) const;

 private:
  Index columns_;
  IndexVector free_;
  Vector roots_;  // √f, or 1 where f is 0. Empty for ones.
};

}  // namespace rmtfast::fit
