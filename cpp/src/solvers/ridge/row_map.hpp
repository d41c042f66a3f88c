// The two terms of equation (5) that need a row's coordinates u_i: the form u_iᵀRu_i, and the fit
// u_iᵀx for solutions x. They are most of the work of a pass over the rows.
#pragma once

#include "solvers/ridge/reduction.hpp"

namespace rmtfast::sample {

// What one thread reuses from panel to panel.
struct RowBuffers {
  template <class T>
  struct Pair {
    Panel<T> read, rotated;
  };
  Pair<double> doubles;
  Pair<float> floats;
};

// Several threads may apply one map at once.
class RowMap {
 public:
  virtual ~RowMap() = default;

  // The solutions x, as `apply` takes them.
  virtual Matrix prepare(Matrix solutions) const = 0;
  // For the rows from `first` on: a column of `forms` for each z of `factors`, which are at `z`,
  // and a column of `fits` for each solution. Both are column-major.
  virtual void apply(Index first, const linalg::ShiftedFactors& factors, const Vector& z,
                     const Matrix& prepared, RowBuffers& buffers, View<double> forms,
                     View<double> fits) const = 0;
};

// In the reduction's own precision, and by sparse products where they pay. It refers to both.
std::unique_ptr<RowMap> exact_row_map(const TrainingSet& rows, const RidgeSystem& system);
// Null where they do not.
std::unique_ptr<RowMap> sparse_row_map(const TrainingSet& rows, const RidgeSystem& system);

// Whether fits may come from X·(Wx), with no need of u_i, and the rows are enough to pay for Wx.
bool fits_by_coefficients(const TrainingSet& rows, const RidgeSystem& system);

// Returns the rows' coordinates U, and sets fits = U·solutions.
template <class T>
View<const T> rotate_and_fit(const Reduction& r, const Data& X, Rows rows, const Matrix& solutions,
                             RowBuffers::Pair<T>& buffers, View<double> fits);

}  // namespace rmtfast::sample
