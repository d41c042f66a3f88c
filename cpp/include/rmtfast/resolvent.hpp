// The resolvent Q = (XᵀX/n + zI)⁻¹ of a sample, held as a factor of order min(n, p).
#pragma once

#include <memory>

#include "rmtfast/data.hpp"

namespace rmtfast {

// Immutable, cheap to copy, and safe to share between threads. It refers to X.
// Where rounding may have spoiled an answer, a query adds a warning to `report`, if one is given.
class RMTFAST_API Resolvent {
 public:
  // `normaliser` is n above; 0 stands for the number of rows.
  Resolvent(Data X, double z, double normaliser = 0);

  double z() const;
  double normaliser() const;
  // The rows that it has now.
  const Data& samples() const;

  Matrix matrix(Report* report = nullptr) const;
  // QB
  Matrix solve(MatrixRef B, Report* report = nullptr) const;
  double trace(Report* report = nullptr) const;
  // log det Q
  double logdet(Report* report = nullptr) const;
  // aᵀQa for each row a of A.
  Vector quadratic_forms(const Data& A, Report* report = nullptr) const;

  // x_iᵀQ_{-i}x_i/n for each row, where Q_{-i} leaves that row out.
  Vector loo_forms(Report* report = nullptr) const;
  // Q_{-i}x_i as column i.
  Matrix loo_vectors(Report* report = nullptr) const;

  // By Woodbury's identity, or by a new factorisation where that is cheaper or needed for accuracy.
  // The normaliser stays. Remaining rows keep their order; new ones are copied and follow them.
  Resolvent without(const IndexVector& rows) const;
  Resolvent with_rows(const Data& X_new) const;

  // For the library's own use.
  struct RMTFAST_INTERNAL State;

 private:
  explicit Resolvent(State state);
  std::shared_ptr<const State> state_;
};

}  // namespace rmtfast
