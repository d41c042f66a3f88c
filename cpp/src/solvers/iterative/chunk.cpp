#include "solvers/iterative/chunk.hpp"

#include "simd/elementary.hpp"
#include "solvers/iterative/sweep.hpp"

namespace rmtfast::iterative {
namespace {

// No denormal may reach a product.
template <class T>
RMTFAST_INLINE T flushed(double value) {
  constexpr double least = std::is_same_v<T, float> ? 1e-22 : 1e-250;
  return std::fabs(value) < least ? T{0} : T(value);
}

// Turns some rows' scores into weighted slopes, and fills their curvatures and their totals.
template <class T>
struct Link {
  const ChunkRows& rows;
  const Pass& pass;
  const Vector& intercept;
  Block<T>&scores, &curvature;
  double most_loss;

  Matrix over_rows() const {
    const Index n = scores.rows(), grain = sweep_grain(n, 8 * scores.cols());
    Matrix totals = Matrix::Zero(scores.cols(), kTotals);
    std::vector<Matrix> parts((n + grain - 1) / grain, totals);
    parallel_for(n, grain, [&](Index begin, Index end) {
      Matrix& part = parts[begin / grain];
      rows.loss->is_softmax() ? softmax(begin, end, part) : one_score(begin, end, part);
    });
    for (const Matrix& part : parts) totals += part;
    return totals;
  }

  // The class of a row from its scores in the fit whose columns start at `first`.
  Index guess(const T* row_scores, Index first) const {
    const Index d = rows.outputs, fold = pass.folds[first / d];
    Index best = 0;
    double top = -HUGE_VAL;
    for (Index c = 0; c < d; ++c) {
      const double shift = rows.shifts.size() ? rows.shifts(c, fold) : 0;
      const double decision = row_scores[first + c] + intercept[first + c] - shift;
      if (decision > top) top = decision, best = c;
    }
    return d == 1 ? top > 0 : best;
  }

  void score(Index row, Index column, double loss, Matrix& totals) const {
    const double share = rows.shares[row], loss_share = rows.loss_shares[row];
    if (loss_share > 0) totals(column, kHeldLoss) += loss_share * std::min(loss, most_loss);
    totals(column, kHeldLossWeight) += loss_share;
    if (rows.classes.count && guess(scores.row(row), column) != rows.classes.labels[row])
      totals(column, kErrors) += share;
    totals(column, kErrorsWeight) += share;
  }

  // The curvature of a row is diag q − qqᵀ/Σq, and q = ωπ stands for it.
  void softmax(Index begin, Index end, Matrix& totals) const {
    const Index k = rows.outputs, width = scores.cols();
    Vector odds(width), own(pass.folds.size());
    double *e = odds.data(), *slope = &totals(0, kSlope), *size = &totals(0, kSlopeSize);
    double* bend = &totals(0, kCurvature);
    const double* b = intercept.data();
    simd::run([&] {
      for (Index i = begin; i < end; ++i) {
        T *s = scores.row(i), *q = curvature.row(i);
        const Index label = rows.classes.labels[i];
        for (Index first = 0; first < width; first += k) {
          double top = -HUGE_VAL;
#pragma omp simd reduction(max : top)
          for (Index c = first; c < first + k; ++c) top = std::max(top, e[c] = s[c] + b[c]);
#pragma omp simd
          for (Index c = first; c < first + k; ++c) e[c] -= top;
          own[first / k] = e[first + label];
        }
#pragma omp simd
        for (Index c = 0; c < width; ++c) e[c] = simd::exp(e[c] < -500 ? -500 : e[c]);
        for (Index first = 0, fit = 0; first < width; first += k, ++fit) {
          const Role role = rows.role(pass.folds[fit], i);
          const double own_odds = std::exchange(e[first + label], 0);
          double others = 0;
#pragma omp simd reduction(+ : others)
          for (Index c = first; c < first + k; ++c) others += e[c];
          const double loss = simd::log1p(others + (own_odds - 1)) - own[fit];
          if (role == kScored) score(i, first, loss, totals);
          const double weight = role == kFitted ? rows.shares[i] : 0;
          const double inverse = 1 / (others + own_odds);
          totals(first, kLoss) += weight * loss;
          e[first + label] = -others;
#pragma omp simd
          for (Index c = first; c < first + k; ++c) {
            const double g = e[c] * inverse;
            s[c] = q[c] = flushed<T>(weight * g);
            slope[c] += weight * g;
            size[c] += weight * std::fabs(g);
            bend[c] += weight * std::fabs(g) * (1 - std::fabs(g));
          }
          q[first + label] = flushed<T>(weight * own_odds * inverse);
        }
      }
    });
  }

  void one_score(Index begin, Index end, Matrix& totals) const {
    const Index d = rows.outputs, width = scores.cols(), run = 1 + (1 << 13) / width;
    Matrix y(width, run), s = y, value = y, slope = y, bend = y;
    for (Index top = begin; top < end; top += run) {
      const Index count = std::min(run, end - top);
      for (Index r = 0; r < count; ++r) {
        for (Index c = 0; c < width; ++c) {
          y(c, r) = c < d ? rows.target(top + r, c) : y(c - d, r);
          s(c, r) = scores.row(top + r)[c] + intercept[c];
        }
      }
      rows.loss->evaluate(count * width, y.data(), s.data(), value.data(), slope.data(),
                          bend.data());
      for (Index r = 0, i = top; r < count; ++r, ++i) {
        T *g = scores.row(i), *h = curvature.row(i);
        const double weight = rows.shares[i];
        for (Index first = 0, fit = 0; first < width; first += d, ++fit) {
          const Role role = rows.role(pass.folds[fit], i);
          if (role == kScored) score(i, first, value.col(r).segment(first, d).sum(), totals);
          for (Index c = first; c < first + d; ++c) {
            g[c] = h[c] = 0;
            if (role != kFitted || weight == 0) continue;
            const double size = weight * std::fabs(slope(c, r));
            const double damped = std::max(weight * bend(c, r), pass.damping[c] * size);
            g[c] = flushed<T>(weight * slope(c, r));
            h[c] = flushed<T>(damped);
            totals(c, kLoss) += weight * value(c, r);
            totals(c, kSlope) += weight * slope(c, r);
            totals(c, kSlopeSize) += size;
            totals(c, kCurvature) += damped;
          }
        }
      }
    }
  }
};

// From the softmax's ωg to the diagonal of its curvature, ω|g|(1 − |g|).
template <class T>
void to_curvature_diagonal(const Vector& shares, Block<T>& slopes) {
  const Index stride = slopes.stride();
  T* const all = slopes.data();
  const double* const weights = shares.data();
  sweep(slopes, 0, [=](Index i, T*) {
    T* g = all + i * stride;
    const T inverse = weights[i] > std::numeric_limits<T>::min() ? T(1 / weights[i]) : 0;
#pragma omp simd
    for (Index c = 0; c < stride; ++c)
      g[c] = std::fabs(g[c]) * std::max(T{0}, 1 - std::fabs(g[c]) * inverse);
  });
}

// Takes the mean under q from t. A second round takes what rounding left, which is most of the
// result where one probability is near 1.
template <class T>
RMTFAST_INLINE void centre_under(const T* q, T* t, Index k) {
  T weight = 0, first = 0, second = 0;
#pragma omp simd reduction(+ : weight, first)
  for (Index c = 0; c < k; ++c) weight += q[c], first += q[c] * t[c];
  if (weight == 0) return;
  first /= weight;
#pragma omp simd reduction(+ : second)
  for (Index c = 0; c < k; ++c) second += q[c] * (t[c] - first);
  second /= weight;
#pragma omp simd
  for (Index c = 0; c < k; ++c) t[c] = (t[c] - first) - second;
}

}  // namespace

double ChunkRows::loss_at_zero() const {
  if (loss->is_softmax()) return std::log(outputs);
  const double one = 1, zero = 0;
  double value = 0;
  if (classes.count) loss->evaluate(1, &one, &zero, &value, nullptr, nullptr);
  return value * outputs;
}

template <class T>
const BlockOperator<T>& Chunk::products() const {
  const std::lock_guard<std::mutex> guard(lock_);
  auto& held = std::get<std::shared_ptr<const BlockOperator<T>>>(products_);
  if (!held) held = BlockOperator<T>::of(X_);
  return *held;
}

template <class T>
Matrix Chunk::slopes(const Pass& pass, const Batch<T>& at, Batch<T>& gradient, Block<T>& moments,
                     Block<T>& curvature, Block<T>& work) const {
  const BlockOperator<T>& A = products<T>();
  A.multiply(at.coef, work);
  curvature.reset(work.rows(), work.cols());
  const double most = fit::kLargestRowLoss * rows_.loss_at_zero();
  const Link<T> link{rows_, pass, at.intercept, work, curvature, most > 0 ? most : HUGE_VAL};
  const Matrix totals = link.over_rows();

  A.multiply_transposed(work, gradient.coef);
  gradient.intercept = totals.col(kSlope);
  if (pass.moments == Pass::Moments::none) return totals;
  if (softmax_) to_curvature_diagonal(rows_.shares, work);
  const Block<T>& diagonal = softmax_ ? work : curvature;
  pass.moments == Pass::Moments::squares ? A.multiply_squares_transposed(diagonal, moments)
                                         : A.multiply_transposed(diagonal, moments);
  return totals;
}

template <class T>
Vector Chunk::hessian_times(View<const T> curvature, const Batch<T>& V, Batch<T>& product,
                            Block<T>& work) const {
  const BlockOperator<T>& A = products<T>();
  A.multiply(V.coef, work);
  const Index width = work.cols(), stride = work.stride(), k = rows_.outputs;
  const bool softmax = softmax_;
  const Block<T> intercept = by_column<T>(V.intercept);
  const T* const b = intercept.data();
  T* const moves = work.data();
  const Matrix sums = sweep(work, 2, [=](Index i, T* sum) {
    const T* h = &curvature(i, 0);
    T* t = moves + i * stride;
#pragma omp simd
    for (Index c = 0; c < stride; ++c) t[c] += b[c];
    for (Index first = 0; softmax && first < width; first += k)
      centre_under(h + first, t + first, k);
#pragma omp simd
    for (Index c = 0; c < stride; ++c) {
      const T bent = h[c] * t[c];
      sum[c] += bent;
      sum[stride + c] += bent * t[c];
      t[c] = bent;
    }
  });
  A.multiply_transposed(work, product.coef);
  product.intercept = sums.col(0);
  return sums.col(1);
}

// Rows are taken at even steps along the running sum of their chances.
template <class T>
Matrix Chunk::sampled_grams(View<const T> curvature, const Vector& thresholds) const {
  const Index d = rows_.outputs, p = X_.cols();
  std::vector<std::vector<Index>> taken(d);
  std::vector<std::vector<double>> roots(d);
  Vector chances = Vector::Constant(d, 0.5), sums(d);
  for (Index i = 0; i < rows_.count(); ++i) {
    // The sums of `own_curvature` over the fits. Any further columns are padding.
    const double inverse = softmax_ && rows_.shares[i] > 0 ? 1 / rows_.shares[i] : 0;
    sums.setZero();
    for (Index first = 0; first + d <= curvature.cols(); first += d) {
      const auto kept =
          Eigen::Map<const VectorOf<T>>(&curvature(i, first), d).template cast<double>();
      sums.array() += kept.array() * (1 - inverse * kept.array()).max(0.0);
    }
    for (Index c = 0; c < d; ++c) {
      const double h = sums[c];
      if (!(h > 0) || (chances[c] += std::min(1.0, h / thresholds[c])) < 1) continue;
      chances[c] -= 1;
      taken[c].push_back(i);
      roots[c].push_back(std::sqrt(std::max(h, thresholds[c])));
    }
  }
  Matrix grams = Matrix::Zero(p + 1, d * (p + 1));
  parallel_tasks(d, [&](Index c) {
    const Index count = taken[c].size();
    if (count == 0) return;
    const Design A{X_.X.select_rows(Eigen::Map<const IndexVector>(taken[c].data(), count)),
                   X_.centre, Eigen::Map<const Vector>(roots[c].data(), count)};
    auto gram = grams.middleCols(c * (p + 1), p + 1);
    gram.topLeftCorner(p, p).template triangularView<Eigen::Lower>() = column_gram<double>(A);
    gram.row(p).head(p) = multiply_transposed(A, A.row_scale).transpose();
    gram(p, p) = A.row_scale.squaredNorm();
  });
  return grams;
}

#define RMTFAST_INSTANTIATE(T)                                                                 \
  template Matrix Chunk::slopes(const Pass&, const Batch<T>&, Batch<T>&, Block<T>&, Block<T>&, \
                                Block<T>&) const;                                              \
  template Matrix Chunk::sampled_grams(View<const T>, const Vector&) const;                    \
  template Vector Chunk::hessian_times(View<const T>, const Batch<T>&, Batch<T>&, Block<T>&) const;
RMTFAST_INSTANTIATE(float)
RMTFAST_INSTANTIATE(double)
#undef RMTFAST_INSTANTIATE

}  // namespace rmtfast::iterative
