// What the solvers may ask of a mixture's covariances Σ_a, whatever their structure.
//
// Vectors are columns in the structure's own orthonormal basis: the eigenvectors of a shared
// covariance, and otherwise the usual one. Traces and forms do not depend on it. Only vectors that
// come from the user, or go back, need `to_basis` and `from_basis`.
#pragma once

#include <memory>
#include <vector>

#include "rmtfast/types.hpp"

namespace rmtfast::theory {

template <class T>
struct Traces {
  T plain{};            // tr P
  VectorOf<T> classes;  // tr Σ_a P
  MatrixOf<T> pairs;    // tr Σ_a P Σ_b P, if asked for
};

// For a few real vectors V (p×r) and a symmetric r×r matrix K.
template <class T>
struct Sandwiches {
  MatrixOf<T> plain;                 // VᵀP²V
  std::vector<MatrixOf<T>> classes;  // VᵀP Σ_a PV
  MatrixOf<T> pairs;                 // tr(K VᵀP Σ_a P Σ_b PV), unless K is empty
  // The compact form has these in place of `classes`: PV, and the diagonals of the Σ_a as columns.
  MatrixOf<T> solved = {};
  const Matrix* variances = nullptr;
};

// P = (Σ_a w_a Σ_a + zI)⁻¹, for T = double or Complex (symmetric, never conjugated).
// It is a workspace: keep one for a whole path, on one thread, while its Structure lives.
template <class T>
class Inverse {
 public:
  virtual ~Inverse() = default;

  // Sets P. False if it does not exist or, for T = double, is not positive definite; real w and z
  // of any sign can go through Complex.
  [[nodiscard]] virtual bool factor(const VectorOf<T>& w, T z) = 0;

  // Dense and real, `factor` costs ⅔p³, the traces ⅓p³, and with pairs ⅔kp³ in all.
  // The traces that come with pairs are the more accurate where P is ill-conditioned.
  virtual Traces<T> traces(bool pairs) = 0;
  // tr Σ_a P²
  virtual VectorOf<T> squared_traces() = 0;

  // PV
  virtual MatrixOf<T> apply(View<const T> V) = 0;
  // VᵀPV
  virtual MatrixOf<T> forms(MatrixRef V) = 0;
  virtual Sandwiches<T> sandwiches(MatrixRef V, const MatrixOf<T>& K) = 0;
  // Whether the k matrices of order r would outweigh a compact form; and that form, if so.
  virtual bool is_compact(Index /*r*/) const { return false; }
  virtual Sandwiches<T> compact_sandwiches(MatrixRef V, const MatrixOf<T>& K) {
    return sandwiches(V, K);
  }
  // P itself, p×p.
  virtual MatrixOf<T> dense() = 0;
};

// Immutable, and safe to share between threads.
class Structure {
 public:
  virtual ~Structure() = default;

  Index dimension() const { return means_.rows(); }
  Index classes() const { return means_.cols(); }
  // p×k, in the basis.
  const Matrix& means() const { return means_; }
  // tr Σ_a
  const Vector& traces() const { return traces_; }

  template <class T>
  std::unique_ptr<Inverse<T>> inverse() const {
    if constexpr (std::is_same_v<T, Complex>) {
      return complex_inverse();
    } else {
      return real_inverse();
    }
  }

  // Σ_a V
  virtual Matrix apply(Index a, MatrixRef V) const = 0;
  // V = F_a V, for a root with F_a F_aᵀ = Σ_a.
  virtual void apply_root(Index a, View<double> V) const = 0;
  // The p ascending eigenvalues of Σ_a w_a Σ_a.
  virtual Vector eigenvalues(const Vector& w) const = 0;
  // Σ|arg λ| over the eigenvalues of Σ_a w_a Σ_a + zI, where Im z and all Im w_a have one sign.
  virtual double phase(const VectorOf<Complex>& w, Complex z) const = 0;
  // The rank of the sum over the chosen classes of Σ_a, or of Σ_a + m_a m_aᵀ.
  virtual Index rank(const std::vector<bool>& chosen, bool with_means) const = 0;
  // How far round-off may move an eigenvalue of Σ_a, as a share of its trace.
  virtual double round_off() const = 0;
  // Roughly what one real factorisation with its pair traces costs.
  virtual double flops() const = 0;

  virtual Matrix to_basis(Matrix V) const { return V; }
  virtual Matrix from_basis(Matrix V) const { return V; }
  // For a symmetric p×p matrix.
  Matrix operator_from_basis(Matrix A) const {
    A = from_basis(std::move(A));
    A.transposeInPlace();
    return from_basis(std::move(A));
  }

 protected:
  virtual std::unique_ptr<Inverse<double>> real_inverse() const = 0;
  virtual std::unique_ptr<Inverse<Complex>> complex_inverse() const = 0;

  Matrix means_;
  Vector traces_;
};

// Σ_a = U diag(column a of `variances`) Uᵀ, where an empty `basis` U is the identity. This serves
// diagonal, isotropic and shared covariances.
std::unique_ptr<Structure> diagonal_structure(Matrix means, Matrix variances, Matrix basis = {},
                                              double round_off = 0);

}  // namespace rmtfast::theory
