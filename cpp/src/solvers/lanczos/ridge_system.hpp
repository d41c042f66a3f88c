// Ridge on the n×n side, as products alone. With shares ω, an orthonormal basis Q of √ω and the
// unpenalised columns, and P = I − QQᵀ:
//
//   A = √ω(X − x̄)/√f        K = PAAᵀP        B = P√ω·Y        I − H = z(K + zI)⁻¹P
//
// The weighted residuals are r = (I − H)B, and β = Aᵀr/z. A is scaled so that its squares sum to 1,
// and z here is in that unit.
#pragma once

#include "data/block_operator.hpp"
#include "fit/folds.hpp"
#include "fit/penalty.hpp"
#include "rmtfast/ridge.hpp"
#include "solvers/lanczos/lanczos.hpp"

namespace rmtfast::lanczos {

// A value that the first reader makes. No lock is held meanwhile, as the work may call back.
template <class Value>
class Lazy {
 public:
  template <class Make>
  const Value& get(Make make) const {
    std::shared_ptr<const Value> held = std::atomic_load(&value_);
    if (held) return *held;
    const std::shared_ptr<const Value> made = make();
    return std::atomic_compare_exchange_strong(&value_, &held, made) ? *made : *held;
  }

 private:
  mutable std::shared_ptr<const Value> value_;
};

// The fit without a fold is the same problem with zeros in those rows of A, Q and B.
struct Refit {
  fit::Fold fold;
  Matrix inverse;  // (QᵀQ)⁻¹, over the rows that stay.
};
// For each column of a block: its refit, or null for the fit on all rows.
using Refits = std::vector<const Refit*>;

class System {
 public:
  // Reads X, and refuses values that are not finite. `set` must outlive it.
  explicit System(const sample::TrainingSet& set);

  Index rows() const { return set_.rows(); }
  Index outputs() const { return targets_.rows(); }
  // A z of 1 here is this z of the caller's.
  double unit() const { return unit_; }
  bool is_sparse() const { return set_.X.is_sparse(); }
  bool suits_floats() const;
  // The degrees of freedom of a fit of full rank at z = 0.
  Index most_dof() const { return std::min(rows(), set_.X.cols() + set_.intercept); }

  // Bᵀ, with each output over its norm; and those norms.
  const Matrix& targets() const { return targets_; }
  const Vector& target_norms() const { return target_norms_; }
  // The squared norm of each column of A.
  const Vector& variances() const { return variances_; }
  // Their median, among the n largest that are not 0.
  double median_variance() const { return median_variance_; }

  // The diagonals of P and K.
  struct Diagonals {
    Vector projection, gram;
  };
  const Diagonals& diagonals() const;

  Refit refit_without(fit::Fold fold) const;

  // A run that starts from the projection of `start`. `work` must outlive it.
  template <class T>
  Lanczos<T> run(Block<T> start, const Refits& refits, double room, Block<T>& work) const;
  // From a refit's r in each column: its weighted residuals on the rows that it lacks.
  template <class T>
  Block<T> held_out_residuals(const Block<T>& r, const Block<T>& targets, const Refits& refits,
                              double z, Block<T>& work) const;

  // Writes the fit from column `first` on. Column c of r belongs to z[c] and `first_output` + c.
  template <class T>
  void write_fit(const Block<T>& r, const Vector& z, Index first_output, Index first,
                 RidgeFit& fit) const;
  // The share of the d×n residuals' squares that each column of A could explain by itself.
  Vector explicable_shares(const Matrix& residuals) const;

 private:
  template <class T>
  const BlockOperator<T>& products() const;
  template <class T>
  void take_out_basis(Block<T>& v, const Block<T>& staying, const Refits& refits) const;
  template <class T>
  void project(Block<T>& v, const Refits& refits) const;

  const sample::TrainingSet& set_;
  fit::Penalty penalty_;
  Design A_;
  double unit_, cancelled_, median_variance_;
  Vector x_mean_, y_mean_, variances_, target_norms_;
  Matrix Q_, targets_;
  Matrix R_, explained_;  // For the unpenalised columns Z: √ω(Z − z̄) = QR, and Qᵀ√ω·Y.
  std::tuple<Lazy<BlockOperator<float>>, Lazy<BlockOperator<double>>> products_;
  Lazy<Diagonals> diagonals_;
};

}  // namespace rmtfast::lanczos
