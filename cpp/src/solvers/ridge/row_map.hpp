// The two terms of equation (5) that need a row's coordinates u_i: the form u_iᵀRu_i, and the fit
// u_iᵀx for solutions x. They are most of the work of a pass over the rows.
#pragma once

#include "solvers/ridge/reduction.hpp"

namespace rmtfast::sample {

// The z at which a pass works.
struct Nodes {
  Nodes(const RidgeSystem& system, Vector at)
      : z(std::move(at)),
        factors(system.reduction->T, z),
        solutions(factors.solve(system.rhs.rotated)) {}

  Vector z;
  linalg::ShiftedFactors factors;
  Matrix solutions;
};

// What one thread reuses from panel to panel.
struct RowBuffers {
  template <class T>
  struct Pair {
    Panel<T> read, rotated;
  };
  Pair<double> doubles;
  Pair<float> floats;
};

// It refers to the rows, the system and the nodes. Several threads may apply one map at once.
class RowMap {
 public:
  virtual ~RowMap() = default;

  // For the rows from `first` on: a column of `forms` for each node, and a column of `fits` for
  // each solution. Both are column-major.
  virtual void apply(Index first, RowBuffers& buffers, View<double> forms,
                     View<double> fits) const = 0;
};

// Where the reduction's tolerance must hold. Errors in the rows' leverages average out in an MSE.
enum class Accurate { in_each_row, in_sums };

// The fastest that is accurate enough.
std::unique_ptr<RowMap> row_map(const TrainingSet& rows, const RidgeSystem& system,
                                const Nodes& nodes, Accurate accurate);

// Leverages in floats and fits in doubles, accurate in sums. Null where that saves no time.
std::unique_ptr<RowMap> float_rotation(const TrainingSet& rows, const RidgeSystem& system,
                                       const Nodes& nodes);

// Returns the rows' coordinates U, and sets fits = U·solutions.
template <class T>
View<const T> rotate_and_fit(const Reduction& r, const Data& X, Rows rows, const Matrix& solutions,
                             RowBuffers::Pair<T>& buffers, View<double> fits);

}  // namespace rmtfast::sample
