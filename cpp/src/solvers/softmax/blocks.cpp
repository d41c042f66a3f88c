// One resolvent for each class, equations (S4) and (S5). The classes are independent tasks.
#include <atomic>

#include "linalg/inverse_factor.hpp"
#include "solvers/softmax/factors.hpp"
#include "solvers/softmax/link.hpp"
#include "solvers/softmax/packed_factors.hpp"
#include "solvers/softmax/passes.hpp"

namespace rmtfast::softmax {
namespace {

using RowList = std::vector<Index>;

// A class takes exactly the rows that weigh more than the mean, up to a multiple of n/k. Factors
// that only precondition can do with fewer than those that give the shifts.
constexpr double kRowsForSteps = 2, kRowsForShifts = 4;
// Blocks that take this few operations with all their rows are formed so.
constexpr double kExactOperations = 5e8;
// So are those of so few rows that each holds a direction of its own, where no mean can stand in.
constexpr double kExactRowsPerFeature = 1.5;
constexpr double kFloatCondition = 1e7;
// A row of less than this many times the light rows' curvature is not worth its cost.
constexpr double kLeastContrast = 1.25;
constexpr Index kRowsAtOnce = 512;

// The ascending rows whose size exceeds `least`, or the `most` largest of them.
RowList largest_rows(const Vector& sizes, double least, Index most) {
  RowList rows;
  for (Index i = 0; i < sizes.size(); ++i)
    if (sizes[i] > least) rows.push_back(i);
  if (Index(rows.size()) <= most) return rows;
  std::nth_element(rows.begin(), rows.begin() + most, rows.end(),
                   [&](Index a, Index b) { return sizes[a] > sizes[b]; });
  rows.resize(most);
  std::sort(rows.begin(), rows.end());
  return rows;
}

double median(Vector values) {
  if (values.size() == 0) return 0;
  const auto middle = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// A_c = level·Σ ωᵢxᵢxᵢᵀ + Σ excessᵢ·xᵢxᵢᵀ + the penalty, with an excess only on the heavy rows.
struct Curvature {
  double level = 0;
  RowList heavy;
  Vector excess;
};

template <class T>
class BlockFactors : public Factors {
 public:
  explicit BlockFactors(const Problem& problem)
      : problem_(problem),
        d_(problem.features.size()),
        exact_(problem.rows() <= kExactRowsPerFeature * d_ ||
               1.0 * problem.rows() * d_ * d_ * problem.classes <= kExactOperations),
        packed_(d_, problem.classes) {
    if (!exact_) gram_ = feature_gram<T>(problem).template cast<T>();
  }

  bool compute(const Vector& weights, const MatrixOf<float>& residuals, double z,
               Matrix* shifts) override {
    if (shifts) shifts->resize(problem_.rows(), problem_.classes);
    Vector conditions(problem_.classes);
    std::atomic<bool> too_coarse = false;
    const auto task = [&](Index c) {
      if (too_coarse) return;
      const float* g = &residuals(0, c);
      const Curvature curvature = approximate(weights, g, shifts ? kRowsForShifts : kRowsForSteps);
      MatrixOf<T> M(d_, d_);
      conditions[c] = factorise(curvature, z, M);
      if (std::is_same_v<T, float> && !(conditions[c] <= kFloatCondition)) {
        too_coarse = true;
        return;
      }
      packed_.store(c, M);
      if (shifts) leave_one_out(weights, g, curvature, M, &(*shifts)(0, c));
    };
    parallel_tasks(problem_.classes, task);
    if (!too_coarse) condition_ = conditions.maxCoeff();
    return !too_coarse;
  }

  void solve(Matrix& gradient) const override { packed_.apply(gradient); }

  double condition() const override { return condition_; }
  double cost_in_passes() const override {
    return d_ * (0.25 / problem_.classes + d_ / (3.0 * problem_.rows()));
  }

 private:
  RowList select(const Vector& sizes, double multiple) const {
    if (exact_) return largest_rows(sizes, 0, sizes.size());
    const Index most = multiple * sizes.size() / problem_.classes;
    const double least = std::min(sizes.mean(), sizes.maxCoeff() / 2);
    return largest_rows(sizes, least, std::max(most, d_));
  }

  Curvature approximate(const Vector& weights, const float* g, double multiple) const {
    const Vector& shares = problem_.shares;
    Vector masses(weights.size());
    for (Index i = 0; i < masses.size(); ++i) masses[i] = weights[i] * curvature_of(g[i]);
    const RowList candidates = select(masses, multiple);
    Vector light = Vector::Ones(masses.size());
    for (const Index i : candidates) light[i] = 0;
    Curvature curvature{0, {}, Vector::Zero(masses.size())};
    if (!exact_ && light.any()) curvature.level = light.dot(masses) / light.dot(shares);
    for (const Index i : candidates) {
      if (masses[i] <= kLeastContrast * curvature.level * shares[i]) continue;
      curvature.heavy.push_back(i);
      curvature.excess[i] = masses[i] - curvature.level * shares[i];
    }
    return curvature;
  }

  // body(the rows' numbers, their features as columns)
  template <class Body>
  void for_each_batch(const RowList& rows, Body body) const {
    const Index total = rows.size(), batches = (total + kRowsAtOnce - 1) / kRowsAtOnce;
    MatrixOf<T> x(d_, std::min(total, kRowsAtOnce));
    for (Index batch = 0; batch < batches; ++batch) {
      const Index first = batch * total / batches, count = (batch + 1) * total / batches - first;
      problem_.features.gather<T>({0, &rows[first]}, x.leftCols(count));
      body(&rows[first], x.leftCols(count));
      checkpoint();
    }
  }

  void assemble(const Curvature& curvature, double z, MatrixOf<T>& A) const {
    if (exact_) {
      A.setZero();
    } else {
      for (Index j = 0; j < d_; ++j)
        A.col(j).tail(d_ - j) = T(curvature.level) * gram_.col(j).tail(d_ - j);
    }
    for_each_batch(curvature.heavy, [&](const Index* rows, auto x) {
      for (Index i = 0; i < x.cols(); ++i) x.col(i) *= T(std::sqrt(curvature.excess[rows[i]]));
      linalg::syrk<T>(1, x, 1, A);
    });
    A.diagonal() += (fit::penalty_curvature(z) * problem_.features.penalty()).template cast<T>();
  }

  // lower(M) with MᵀM = A_c⁻¹. Returns its condition.
  double factorise(const Curvature& curvature, double z, MatrixOf<T>& M) const {
    if constexpr (std::is_same_v<T, double>) {
      linalg::InverseFactor factor;
      factor.compute(d_, [&](Matrix& A) { assemble(curvature, z, A); });
      factor.invert();
      M = factor.lower();
      return factor.condition();
    } else {
      assemble(curvature, z, M);
      const VectorOf<T> diagonal = M.diagonal();
      if (!linalg::invert_cholesky_factor(View<T>(M))) return HUGE_VAL;
      double condition = 0;
      for (Index j = 0; j < d_; ++j) condition += diagonal[j] * M.col(j).tail(d_ - j).squaredNorm();
      return condition;
    }
  }

  // A row is taken out with the weight that A_c gave it, so that its leverage is below 1. Rows of
  // small residual barely move, and take the median κ of the others.
  void leave_one_out(const Vector& weights, const float* g, const Curvature& curvature,
                     const MatrixOf<T>& M, double* shifts) const {
    const Index n = weights.size();
    const Vector slopes =
        weights.cwiseProduct(Eigen::Map<const VectorOf<float>>(g, n).cast<double>());
    const double least_slack = 10 * std::numeric_limits<T>::epsilon();
    const RowList chosen = select(slopes.cwiseAbs(), kRowsForShifts);
    Vector kappas(chosen.size());
    Index done = 0;
    for_each_batch(chosen, [&](const Index* rows, auto x) {
      linalg::trmm<T>(linalg::Triangle::lower, M, x);
      for (Index j = 0; j < x.cols(); ++j) {
        const Index i = rows[j];
        const double form = x.col(j).squaredNorm();
        const double mass = curvature.level * problem_.shares[i] + curvature.excess[i];
        kappas[done++] = form / std::max(1 - mass * form, least_slack);
      }
    });
    Eigen::Map<Vector>(shifts, n) = median(kappas) * slopes;
    for (Index j = 0; j < done; ++j) shifts[chosen[j]] = kappas[j] * slopes[chosen[j]];
  }

  const Problem& problem_;
  Index d_;
  bool exact_;
  PackedFactors<T> packed_;
  MatrixOf<T> gram_;
  double condition_ = 1;
};

}  // namespace

template <class T>
std::unique_ptr<Factors> block_factors(const Problem& problem) {
  return std::make_unique<BlockFactors<T>>(problem);
}
template std::unique_ptr<Factors> block_factors<float>(const Problem&);
template std::unique_ptr<Factors> block_factors<double>(const Problem&);

}  // namespace rmtfast::softmax
