// The rows in the Gram matrix's eigenvectors, held so that many outputs can pass them. There
// R = (Λ + zI)⁻¹ is diagonal, and equation (5) costs one product for each output and z.
#pragma once

#include "solvers/ridge/curve.hpp"

namespace rmtfast::sample {

// The rows of Y that the fit sees, or a refusal.
Data kept_outputs(const Ridge::State& state, const Data& Y);
// Runs body(first, count) over blocks of Y's columns.
void for_each_output_block(const Data& Y, const std::function<void(Index, Index)>& body);
Matrix read_outputs(const Data& Y, Index first, Index count);

template <class T>
class RotatedRows {
 public:
  // Some outputs, centred and each in its own unit, which keeps floats in range.
  struct Block {
    Mean mean;
    Vector units;
    Matrix targets;   // n × outputs
    MatrixOf<T> rhs;  // order × outputs
  };

  RotatedRows(const TrainingSet& set, const Reduction& reduction);
  Block load(Matrix Y) const;

  // 1 − h, with a column for each z.
  Matrix slacks(const Vector& z) const;
  // The training MSE, outputs × z, with no pass over the rows. It may be a difference.
  Matrix training_mse(const Block& block, const Vector& z) const;
  // The leave-one-out MSE of output outputs[j] at z[places[j]].
  Vector held_out_mse(const Block& block, const std::vector<Index>& outputs, const Vector& z,
                      const Matrix& slacks, const std::vector<Index>& places) const;

  // The leave-one-out sums of all of Y.
  CurveSums sums(const Data& Y, const Vector& z) const;
  // Σ shares·error², z × outputs, at other rows, which Reduction::embed has given.
  Matrix test_sums(const Data& Y, const Matrix& embedded, const Data& Y_test, const Vector& shares,
                   const Vector& z) const;

 private:
  // Runs body(output, fits), where column k of `fits` is U(Λ + z_k I)⁻¹·rhs.
  void for_each_fit(View<const T> U, const Block& block, const Vector& z,
                    const std::function<void(Index, View<const T>)>& body) const;

  const Reduction& r_;
  Vector eigenvalues_;
  MatrixOf<T> eigenvectors_, U_;  // Those of T, and the rows' coordinates in them.
  Vector shares_, a_;
  Vector residual_weights_;  // ω b²
  Vector energies_;          // Σ_i ω_i b_i² U_ij²
};

// body(rows), in the reduction's precision.
template <class Body>
auto with_rotated_rows(const TrainingSet& set, const Reduction& r, Body body) {
  return r.method == Method::single_gram ? body(RotatedRows<float>(set, r))
                                         : body(RotatedRows<double>(set, r));
}

}  // namespace rmtfast::sample
