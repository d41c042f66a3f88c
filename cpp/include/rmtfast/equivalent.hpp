// The deterministic equivalent of the resolvent (XᵀX/n + zI)⁻¹ of samples from a mixture:
//
//   Q̄ = (Σ_a c_a C_a/(1 + δ_a) + zI)⁻¹        δ_a = tr(C_a Q̄)/n
//
// where c_a is a class's share of the samples and C_a its second moment (Louart and Couillet,
// 2018). The functions are thread-safe.
#pragma once

#include "rmtfast/mixture.hpp"

namespace rmtfast {

template <class T>
struct DeterministicEquivalent {
  VectorOf<T> z;
  MatrixOf<T> delta;      // A row for each z, a column for each class.
  VectorOf<T> stieltjes;  // tr Q̄/p
  Report report;          // Its iterations are factorisations.
};

struct EquivalentOptions {
  // Lets a long real grid be interpolated from some of its points, verified to 1e-9.
  bool interpolate = true;
};

// For z > 0 in any order. An empty z means a grid fitted to the mixture's scale.
RMTFAST_API DeterministicEquivalent<double> deterministic_equivalent(
    const Mixture& mixture, const Vector& z = {}, const EquivalentOptions& options = {});

// For any z but zero and the negative reals. Each z starts from the one before.
RMTFAST_API DeterministicEquivalent<Complex> complex_deterministic_equivalent(
    const Mixture& mixture, const VectorOf<Complex>& z);

template <class T>
struct EquivalentMatrix {
  MatrixOf<T> matrix;  // Q̄, p×p
  Report report;
};

RMTFAST_API EquivalentMatrix<double> equivalent_matrix(const Mixture& mixture, double z);
RMTFAST_API EquivalentMatrix<Complex> equivalent_matrix(const Mixture& mixture, Complex z);

// Six values of z a decade, from where it hardly regularises to where it dominates.
RMTFAST_API Vector default_grid(const Mixture& mixture);

}  // namespace rmtfast
