// One resolvent for each class, factorised by features or by heavy rows, whichever are fewer. The
// classes are independent tasks.
#include <atomic>

#include "linalg/by_tasks.hpp"
#include "linalg/inverse_factor.hpp"
#include "solvers/softmax/curvature.hpp"
#include "solvers/softmax/factors.hpp"
#include "solvers/softmax/packed_factors.hpp"
#include "solvers/softmax/passes.hpp"
#include "solvers/softmax/row_kernels.hpp"

namespace rmtfast::softmax {
namespace {

// lower(M), with MᵀM the inverse of the lower triangle that `fill` writes. Returns its condition.
template <class T, class Fill>
double invert_factor(Index order, Fill fill, MatrixOf<T>& M) {
  if constexpr (std::is_same_v<T, double>) {
    linalg::InverseFactor factor;
    factor.compute(order, fill);
    factor.invert();
    M = factor.lower();
    return factor.condition();
  } else {
    M.resize(order, order);
    fill(M);
    const VectorOf<T> diagonal = M.diagonal();
    if (!linalg::invert_cholesky_factor(View<T>(M))) return HUGE_VAL;
    double condition = 0;
    for (Index j = 0; j < order; ++j)
      condition += diagonal[j] * M.col(j).tail(order - j).squaredNorm();
    return condition;
  }
}

template <class T>
class Blocks : public Factors {
 public:
  bool compute(const Vector& weights, const MatrixOf<float>& residuals, double z,
               Matrix* shifts) final {
    constexpr double kFloatCondition = 1e7;
    if (shifts) shifts->resize(problem_.rows(), problem_.classes);
    Vector conditions(problem_.classes);
    std::atomic<bool> too_coarse = false;
    parallel_tasks(problem_.classes, [&](Index c) {
      if (too_coarse) return;
      const Curvature curvature(problem_, weights, &residuals(0, c), exact_,
                                [&](double level) { return mean_form(level, z); });
      conditions[c] = factorise(c, curvature, z, shifts ? &(*shifts)(0, c) : nullptr);
      if (std::is_same_v<T, float> && !(conditions[c] <= kFloatCondition)) too_coarse = true;
    });
    if (!too_coarse) condition_ = conditions.maxCoeff();
    return !too_coarse;
  }

  double condition() const final { return condition_; }

 protected:
  Blocks(const Problem& problem, Index order, bool exact)
      : problem_(problem),
        d_(problem.features.size()),
        exact_(exact),
        packed_(order, problem.classes) {}

  // See Curvature::MeanForm.
  virtual double mean_form(double, double) const { return 0; }
  // Fills the class's n shifts, unless they are null. Returns the condition.
  virtual double factorise(Index c, const Curvature& curvature, double z, double* shifts) = 0;

  // body(the columns in T), each scaled to keep float far from its limits.
  template <class Body>
  void with_scaled(Matrix& columns, Body body) const {
    const VectorOf<double> sizes = columns.cwiseAbs().colwise().maxCoeff().transpose();
    MatrixOf<T> scaled(columns.rows(), columns.cols());
    for (Index c = 0; c < columns.cols(); ++c)
      scaled.col(c) = (columns.col(c) * (std::isnormal(sizes[c]) ? 1 / sizes[c] : 0)).cast<T>();
    body(scaled);
    columns = scaled.template cast<double>() * sizes.asDiagonal();
  }

  static constexpr double kRounding = 10 * std::numeric_limits<T>::epsilon();
  const Problem& problem_;
  const Index d_;
  const bool exact_;
  PackedFactors<T> packed_;

 private:
  double condition_ = 1;
};

// A_c itself, of order d.
template <class T>
class BlocksByFeatures : public Blocks<T> {
  using Base = Blocks<T>;
  using Base::d_, Base::packed_, Base::problem_;

 public:
  BlocksByFeatures(const Problem& problem, bool exact)
      : Base(problem, problem.features.size(), exact) {
    gram_.setZero(d_, d_);
    if (!exact) gram_ = feature_gram<T>(problem).template cast<T>();
  }

  void solve(Matrix& gradient) const override {
    this->with_scaled(gradient, [&](MatrixOf<T>& columns) {
      parallel_for(columns.cols(), 1 + (1 << 20) / (d_ * d_), [&](Index begin, Index end) {
        for (Index c = begin; c < end; ++c) packed_.apply(c, d_, &columns(0, c));
      });
    });
  }

  double cost_in_passes() const override {
    return d_ * (0.25 / problem_.classes + d_ / (3.0 * problem_.rows()));
  }

 private:
  // body(the first's place among the rows, their features as columns)
  template <class Body>
  void for_each_batch(const IndexVector& rows, Body body) const {
    constexpr Index kRowsAtOnce = 512;
    const Index total = rows.size(), batches = (total + kRowsAtOnce - 1) / kRowsAtOnce;
    MatrixOf<T> x(d_, std::min(total, kRowsAtOnce));
    for (Index batch = 0; batch < batches; ++batch) {
      const Index first = batch * total / batches, count = (batch + 1) * total / batches - first;
      problem_.features.template gather<T>({0, &rows[first]}, x.leftCols(count));
      body(first, x.leftCols(count));
      checkpoint();
    }
  }

  double factorise(Index c, const Curvature& curvature, double z, double* shifts) override {
    const auto assemble = [&](MatrixOf<T>& A) {
      for (Index j = 0; j < d_; ++j)
        A.col(j).tail(d_ - j) = T(curvature.level) * gram_.col(j).tail(d_ - j);
      for_each_batch(curvature.heavy, [&](Index first, auto x) {
        for (Index i = 0; i < x.cols(); ++i) x.col(i) *= T(std::sqrt(curvature.excess[first + i]));
        linalg::syrk<T>(1, x, 1, A);
      });
      A.diagonal() += (fit::penalty_curvature(z) * problem_.features.penalty()).template cast<T>();
    };
    MatrixOf<T> M;
    const double condition = invert_factor<T>(d_, assemble, M);
    if (std::isinf(condition)) return condition;
    packed_.store(c, M);
    if (!shifts) return condition;
    Vector forms(curvature.heavy.size());
    for_each_batch(curvature.heavy, [&](Index first, auto x) {
      linalg::trmm<T>(linalg::Triangle::lower, M, x);
      for (Index i = 0; i < x.cols(); ++i) forms[first + i] = x.col(i).squaredNorm();
    });
    curvature.fill_shifts(forms, 1 - curvature.excess.cwiseProduct(forms).array(), Base::kRounding,
                          shifts);
    return condition;
  }

  MatrixOf<T> gram_;
};

// One basis W makes Σ ωᵢxᵢxᵢᵀ and the penalty diagonal, so that the light rows of any class at any
// z are a diagonal Δ. With the heavy rows √excessᵢ·Δ^-½·Wxᵢ as the columns of V, Woodbury's
// identity is
//
//   A_c⁻¹ = WᵀΔ^-½ (I − VS⁻¹Vᵀ) Δ^-½ W,     S = I + VᵀV,     excessᵢ·xᵢᵀA_c⁻¹xᵢ = 1 − (S⁻¹)ᵢᵢ.
template <class T>
class BlocksByRows : public Blocks<T> {
  using Base = Blocks<T>;
  using Base::d_, Base::packed_, Base::problem_;

 public:
  explicit BlocksByRows(const Problem& problem)
      : Base(problem, most_heavy_rows(problem), false),
        most_(most_heavy_rows(problem)),
        classes_(problem.classes) {
    require_memory(1.0 * sizeof(T) * d_ * problem.rows() + 32.0 * d_ * d_,
                   join("a copy of ", problem.rows(), " rows in a basis of ", d_, " features"));
    find_basis();
    rows_ = {d_, problem.rows()};
    const Features& features = problem.features;
    features.for_each_panel<T>(features.stripes(d_), [&](Index, Index first, View<const T> x) {
      linalg::gemm<T>(1, basis_, x, 0, rows_.view().middleCols(first, x.cols()));
    });
  }

  void solve(Matrix& gradient) const override {
    this->with_scaled(gradient, [&](MatrixOf<T>& columns) {
      MatrixOf<T> rotated = linalg::product_by_tasks<T>(basis_, columns);
      parallel_for(columns.cols(), 1 + (1 << 18) / (d_ * most_), [&](Index begin, Index end) {
        for (Index c = begin; c < end; ++c) solve_in_basis(c, &rotated(0, c));
      });
      linalg::gemm_by_tasks<T>(1, basis_.transpose(), rotated, 0, columns);
    });
  }

  double cost_in_passes() const override {
    return 1 + most_ * most_ * (1 + 2.0 * most_ / d_) / (8.0 * problem_.rows());
  }

 private:
  struct Class {
    IndexVector heavy;
    VectorOf<T> roots;  // √excess
    VectorOf<T> inverse_diagonal;
  };

  // With C = Σ ωᵢxᵢxᵢᵀ + ρ·penalty = LLᵀ, the eigenvectors U of L⁻¹(ρ·penalty)L⁻ᵀ give W = UᵀL⁻¹.
  // For a typical feature, ρ makes the two terms equal, so that neither rounds the other away.
  void find_basis() {
    const Vector& penalty = problem_.features.penalty();
    std::vector<double> positive;
    for (const double value : penalty)
      if (value > 0) positive.push_back(value);
    const auto middle = positive.begin() + positive.size() / 2;
    std::nth_element(positive.begin(), middle, positive.end());
    const double rho = positive.empty() ? 1 : 1 / *middle;

    const Matrix gram = feature_gram<T>(problem_);
    linalg::InverseFactor factor;
    factor.compute(d_, [&](Matrix& C) { C = gram, C.diagonal() += rho * penalty; });
    factor.invert();
    Matrix U = Matrix::Zero(d_, d_), root = U;
    for (Index j = 0; j < d_; ++j)
      root.col(j).tail(d_ - j) = std::sqrt(rho * penalty[j]) * factor.lower().col(j).tail(d_ - j);
    linalg::syrk(1, root, 0, U);
    variances_ = (1 - linalg::symmetric_eigen(U, true).array()).max(0.0);
    linalg::trmm(linalg::Triangle::upper, factor.lower().transpose(), U);
    basis_ = U.transpose().template cast<T>();
    U = U.cwiseAbs2();
    penalties_ = linalg::product(U.transpose(), penalty);
    squares_ = U.colwise().sum().transpose();
  }

  double mean_form(double level, double z) const override {
    const Vector diagonal = level * variances_ + fit::penalty_curvature(z) * penalties_;
    return level > 0 ? variances_.cwiseQuotient(diagonal).sum() : 0;
  }

  double factorise(Index c, const Curvature& curvature, double z, double* shifts) override {
    const Index m = curvature.heavy.size();
    const Vector diagonal = curvature.level * variances_ + fit::penalty_curvature(z) * penalties_;
    Class& own = classes_[c];
    own = {curvature.heavy, curvature.excess.cwiseSqrt().cast<T>(),
           diagonal.cwiseInverse().cast<T>()};
    // That of the light rows' part, in which each feature has a variance of 1.
    const double light_condition =
        ((curvature.level * squares_ + fit::penalty_curvature(z) * penalties_).array() /
         diagonal.array())
            .sum();
    MatrixOf<T> V(d_, m), M;
    const VectorOf<T> scales = diagonal.array().rsqrt().cast<T>();
    for (Index i = 0; i < m; ++i)
      V.col(i) = own.roots[i] *
                 scales.cwiseProduct(Eigen::Map<VectorOf<T>>(&rows_.view()(0, own.heavy[i]), d_));
    const auto assemble = [&](MatrixOf<T>& S) {
      linalg::syrk<T>(1, V.transpose(), 0, S);
      S.diagonal().array() += 1;
    };
    const double condition = m ? invert_factor<T>(m, assemble, M) : 0;
    if (std::isinf(condition)) return condition;
    packed_.store(c, M);
    if (shifts) {
      Vector slacks(m);
      for (Index i = 0; i < m; ++i) slacks[i] = M.col(i).tail(m - i).squaredNorm();
      curvature.fill_shifts((1 - slacks.array()).max(0.0) / curvature.excess.array(), slacks,
                            Base::kRounding, shifts);
    }
    return condition + light_condition;
  }

  void solve_in_basis(Index c, T* column) const {
    const Class& own = classes_[c];
    const Index m = own.heavy.size();
    Eigen::Map<VectorOf<T>> v(column, d_);
    const VectorOf<T> light = own.inverse_diagonal.cwiseProduct(v);
    VectorOf<T> loads(m);
    multiply_rows<T>(rows_.view(), own.heavy.data(), m, light.data(), loads.data());
    loads.array() *= own.roots.array();
    packed_.apply(c, m, loads.data());
    loads.array() *= -own.roots.array();
    add_rows<T>(rows_.view(), own.heavy.data(), m, loads.data(), column);
    v.array() *= own.inverse_diagonal.array();
  }

  Index most_;
  MatrixOf<T> basis_;       // W
  AlignedColumns<T> rows_;  // Wxᵢ
  // The diagonals of W(Σ ωᵢxᵢxᵢᵀ)Wᵀ, W·penalty·Wᵀ and WWᵀ.
  Vector variances_, penalties_, squares_;
  std::vector<Class> classes_;
};

}  // namespace

template <class T>
std::unique_ptr<Factors> block_factors(const Problem& problem) {
  // Blocks that take this few operations with all their rows are formed so.
  constexpr double kExactOperations = 5e8;
  const Index d = problem.features.size();
  const bool exact = 1.0 * problem.rows() * d * d * problem.classes <= kExactOperations;
  if (!exact && most_heavy_rows(problem) <= d) return std::make_unique<BlocksByRows<T>>(problem);
  return std::make_unique<BlocksByFeatures<T>>(problem, exact);
}
template std::unique_ptr<Factors> block_factors<float>(const Problem&);
template std::unique_ptr<Factors> block_factors<double>(const Problem&);

}  // namespace rmtfast::softmax
