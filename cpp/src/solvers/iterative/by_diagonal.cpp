// The preconditioner D + UᵀWU. The rows of U are the few heaviest (xᵢ, 1) of a sparse X, and W has
// their curvatures. D is the diagonal of all other rows, and the penalty.
//
// On text at a small z, most rows are fitted with room to spare, and a class's curvature lies in
// its few hard ones. A diagonal would spread each over its words, and lose its direction.
#include "linalg/inverse_factor.hpp"
#include "solvers/iterative/preconditioner.hpp"
#include "solvers/iterative/sweep.hpp"

namespace rmtfast::iterative {
namespace {

// The rows' sum counts at this share of its size in D, as dependent columns leave directions that
// only the penalty curves.
constexpr double kDiagonalShare = 0.3;

// One column's U and W. By Woodbury's identity, M⁻¹ = D⁻¹ − D⁻¹Uᵀ(W⁻¹ + UD⁻¹Uᵀ)⁻¹UD⁻¹.
template <class T>
class HeavyRows {
 public:
  // Of the rows that curve more than the penalty does. So that the identity cancels few digits, the
  // rest of a very large curvature stays in D.
  void choose(const Outline& outline, const Vector& curvatures, double ridge) {
    constexpr double kLargestRatio = 1e3;
    const PackedColumns& X = *outline.packed;
    const Index most = X.heavy_row_count();
    std::vector<std::pair<double, Index>> heaviest;
    double least = ridge;
    const auto prune = [&] {
      if (Index(heaviest.size()) <= most) return;
      std::nth_element(heaviest.begin(), heaviest.begin() + most, heaviest.end(), std::greater<>());
      least = heaviest[most].first;
      heaviest.resize(most);
    };
    for (Index i = 0; i < curvatures.size(); ++i) {
      const double size = curvatures[i] * X.row_squares[i];
      if (!(size > least)) continue;
      heaviest.emplace_back(size, i);
      if (Index(heaviest.size()) > 2 * most) prune();
    }
    prune();
    IndexVector rows(heaviest.size());
    weights_.resize(rows.size());
    for (Index k = 0; k < rows.size(); ++k) {
      rows[k] = heaviest[k].second;
      weights_[k] = std::min(heaviest[k].first, kLargestRatio * ridge) / X.row_squares[rows[k]];
    }
    list_by_column(X.rows, rows, outline.penalised);
  }

  double weight() const { return weights_.sum(); }

  // `squares`, like the vectors below, is a column of a block.
  void take_from(T* squares, Index stride) const {
    for (std::size_t f = 0; f < columns_.size(); ++f) {
      double own = 0;
      for (auto e = starts_[f]; e < starts_[f + 1]; ++e)
        own += weights_[entries_[e].row] * entries_[e].value * entries_[e].value;
      squares[columns_[f] * stride] -= T(own);
    }
  }

  // From D⁻¹.
  void factorise(const T* inverse, Index stride, double intercept_inverse) {
    if (weights_.size() == 0) return;
    intercept_inverse_ = intercept_inverse;
    inverse_.resize(columns_.size());
    for (std::size_t f = 0; f < columns_.size(); ++f) inverse_[f] = inverse[columns_[f] * stride];
    factor_.compute(weights_.size(), [&](Matrix& core) {
      core.setConstant(intercept_inverse);
      core.diagonal() += weights_.cwiseInverse();
      for (std::size_t f = 0; f < columns_.size(); ++f) {
        for (auto e = starts_[f], end = starts_[f + 1]; e < end; ++e) {
          const double scaled = double{inverse_[f]} * entries_[e].value;
          double* below = &core(0, entries_[e].row);
          for (auto other = e; other < end; ++other)
            below[entries_[other].row] += scaled * entries_[other].value;
        }
      }
    });
  }

  // Turns D⁻¹r into M⁻¹r. Returns what that takes from its inner product with r.
  double correct(T* z, Index stride, double& intercept) const {
    if (weights_.size() == 0) return 0;
    std::vector<T> own(columns_.size());
    for (std::size_t f = 0; f < own.size(); ++f) own[f] = z[columns_[f] * stride];
    Vector scores = Vector::Constant(weights_.size(), intercept);
    for (std::size_t f = 0; f < own.size(); ++f)
      for (auto e = starts_[f]; e < starts_[f + 1]; ++e)
        scores[entries_[e].row] += double{own[f]} * entries_[e].value;
    Vector solved = scores;
    factor_.solve(solved);
    for (std::size_t f = 0; f < own.size(); ++f) {
      double sum = 0;
      for (auto e = starts_[f]; e < starts_[f + 1]; ++e)
        sum += solved[entries_[e].row] * entries_[e].value;
      own[f] -= T(inverse_[f] * sum);
    }
    for (std::size_t f = 0; f < own.size(); ++f) z[columns_[f] * stride] = own[f];
    intercept -= intercept_inverse_ * solved.sum();
    return scores.dot(solved);
  }

 private:
  // A free column is left to D, as no penalty bounds its part of D⁻¹.
  void list_by_column(const SparseDesign::Lines& S, const IndexVector& rows,
                      const Vector& penalised) {
    const auto for_each_value = [&](auto body) {
      for (Index k = 0; k < rows.size(); ++k)
        for (Index e = S.starts[rows[k]]; e < S.starts[rows[k] + 1]; ++e)
          if (penalised[S.places[e]]) body(k, S.places[e], S.values[e]);
    };
    std::vector<std::uint32_t> next(rows.size() ? S.width : 0);
    for_each_value([&](Index, Index j, double) { ++next[j]; });
    columns_.clear();
    starts_ = {0};
    for (std::size_t j = 0; j < next.size(); ++j) {
      if (next[j] == 0) continue;
      columns_.push_back(j);
      starts_.push_back(starts_.back() + std::exchange(next[j], starts_.back()));
    }
    entries_.resize(starts_.back());
    for_each_value([&](Index k, Index j, double value) {
      entries_[next[j]++] = {static_cast<std::uint32_t>(k), T(value)};
    });
  }

  struct Entry {
    std::uint32_t row;
    T value;
  };
  Vector weights_;
  // U, by the columns of X that it has.
  std::vector<std::uint32_t> columns_, starts_;
  std::vector<Entry> entries_;
  std::vector<T> inverse_;
  double intercept_inverse_ = 0;
  linalg::InverseFactor factor_;
};

template <class T>
class ByDiagonal : public Preconditioner<T> {
 public:
  ByDiagonal(const Outline& outline, const Passes& passes) : outline_(outline), passes_(passes) {}

  Pass::Moments needs() const override { return Pass::Moments::squares; }

  void update(Block<T>& moments, const Curvatures& curvatures) override {
    constexpr double kLeastInterceptShare = 1e-2;
    std::swap(moments, inverse_);
    const Index stride = inverse_.stride();
    Vector totals = curvatures.totals;
    heavy_.resize(outline_.packed ? totals.size() : 0);
    parallel_tasks(heavy_.size(), [&](Index c) {
      heavy_[c].choose(outline_, curvatures.moving[c] * passes_.curvatures(c), curvatures.ridge);
      heavy_[c].take_from(inverse_.data() + c, stride);
      totals[c] = std::max(totals[c] - heavy_[c].weight(), kLeastInterceptShare * totals[c]);
    });
    intercept_inverse_ = ratios(outline_.intercept * curvatures.moving, totals);

    const Block<T> mask = by_column<T>(curvatures.moving);
    const T *on = mask.data(), ridge = T(curvatures.ridge), share = T(kDiagonalShare);
    const double* penalised = outline_.penalised.data();
    sweep(inverse_, 0, [=, inverse = inverse_.data()](Index j, T*) {
      T* row = inverse + j * stride;
      const T shift = ridge * T(penalised[j]);
#pragma omp simd
      for (Index c = 0; c < stride; ++c) {
        const T diagonal = share * std::max(row[c], T{0}) + shift;
        row[c] = on[c] / (diagonal > 0 ? diagonal : ridge);
      }
    });
    parallel_tasks(heavy_.size(), [&](Index c) {
      heavy_[c].factorise(inverse_.data() + c, stride, intercept_inverse_[c]);
    });
  }

  Vector apply(const Batch<T>& R, Batch<T>& Z) override {
    Z.coef.resize(R.coef.rows(), R.coef.cols());
    Z.intercept = intercept_inverse_.cwiseProduct(R.intercept);
    Vector size = scale_entries(inverse_, R.coef, Z.coef) + Z.intercept.cwiseProduct(R.intercept);
    parallel_tasks(heavy_.size(), [&](Index c) {
      size[c] -= heavy_[c].correct(Z.coef.data() + c, Z.coef.stride(), Z.intercept[c]);
    });
    return size.cwiseAbs();
  }

 private:
  const Outline& outline_;
  const Passes& passes_;
  Block<T> inverse_;
  Vector intercept_inverse_;
  std::vector<HeavyRows<T>> heavy_;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> by_diagonal(const Outline& outline, const Passes& passes) {
  return std::make_unique<ByDiagonal<T>>(outline, passes);
}

template std::unique_ptr<Preconditioner<float>> by_diagonal(const Outline&, const Passes&);
template std::unique_ptr<Preconditioner<double>> by_diagonal(const Outline&, const Passes&);

}  // namespace rmtfast::iterative
