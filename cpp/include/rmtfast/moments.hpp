// Sums of squares and products that add, remove and merge, for data that come in batches.
#pragma once

#include <functional>
#include <map>

#include "rmtfast/ridge.hpp"

namespace rmtfast {

namespace sample {
struct Scatter;
struct RidgeSystem;
}  // namespace sample

struct MomentsOptions {
  Vector sample_weight = {};  // Empty for weights of 1.
  IndexVector labels = {};    // A class for each row. Empty puts all rows in class 0.
};

// The count, means and centred products of X (n×p) and Y (n×d, where d may be 0) in each class,
// in double whatever the input. Copies are cheap and independent. A change that throws leaves the
// object as it was. Const members may be called from several threads.
class RMTFAST_API Moments {
 public:
  // One class, as it is stored. A mean is the sum of its matrix's two columns.
  struct Sums {
    Index count = 0;  // Rows of positive weight.
    double weight = 0;
    Matrix x_mean, y_mean;
    Matrix gram, cross;  // Σ w(x − x̄)(x − x̄)ᵀ and Σ w(x − x̄)(y − ȳ)ᵀ
    Vector squares;      // Σ w(y − ȳ)²
    // The traces that removals have taken from `gram` and `squares`, which bound their rounding.
    double cancelled = 0, cancelled_squares = 0;
  };

  Moments() = default;
  explicit Moments(const Data& X, MatrixRef Y = {}, const MomentsOptions& options = {});
  Moments(Index label, const Sums& sums);

  void merge(const Moments& other);
  // `other` must hold rows that were added, with the same weights.
  void remove(const Moments& other);

  // Ascending. A class with no rows left is dropped.
  std::vector<Index> labels() const;
  Sums of_class(Index label) const;
  // p and d; zeros while it is empty.
  std::pair<Index, Index> shape() const;
  Index count() const;
  double weight() const;
  // All rows in class 0.
  Moments pooled() const;
  // Class a becomes labels[a].
  Moments relabelled(const std::map<Index, Index>& labels) const;
  // Pooled, with Y replaced by the classes' indicators, in the order of their labels.
  Moments with_one_hot_targets() const;

 private:
  friend class MomentRidge;
  void combine(const Moments& other, int sign);
  std::map<Index, std::shared_ptr<const sample::Scatter>> classes_;
};

// Ridge regression of Y on X from their moments alone. Immutable and safe to share.
class RMTFAST_API MomentRidge {
 public:
  MomentRidge(const Moments& moments, bool fit_intercept);

  RidgeFit fit(VectorRef z) const;
  // The curve without leave-one-out, so that GCV chooses best_z. An empty z is the default grid.
  RidgeCurve path(VectorRef z = Vector()) const;

  // Exact leave-one-out takes a second pass over the batches, which may be on other machines.
  // `pass(z)` returns `batch_sums` of every batch, at that z. It may be called more than once.
  using Pass = std::function<std::vector<Matrix>(const Vector& z)>;
  RidgeCurve path(VectorRef z, const Pass& pass) const;
  Matrix batch_sums(const Data& X, MatrixRef Y, const Vector& sample_weight, VectorRef z) const;
  LeaveOneOut leave_one_out(const Data& X, MatrixRef Y, const Vector& sample_weight,
                            VectorRef z) const;

  // The factorisation as a few matrices, to send to another process of the same version.
  std::vector<Matrix> pack() const;
  static MomentRidge unpack(const std::vector<MatrixRef>& packed);

 private:
  MomentRidge() = default;
  std::shared_ptr<const sample::RidgeSystem> system_;
};

}  // namespace rmtfast
