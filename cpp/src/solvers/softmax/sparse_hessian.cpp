// Equation (S2), with the probability of a dropped class given to the row's label, which keeps the
// Hessian positive semidefinite.
#include "solvers/softmax/sparse_hessian.hpp"

#include "simd/dispatch.hpp"
#include "solvers/softmax/link.hpp"

namespace rmtfast::softmax {
namespace {

// A sparse product runs at about this share of the rate of a dense one.
constexpr double kMostFilling = 0.3;

// Several sums hide the latency of an addition.
template <class T>
T long_dot(const T* x, const T* y, Index count) {
  const Index quarter = count / 64 * 16;
  const T *x1 = x + quarter, *x2 = x1 + quarter, *x3 = x2 + quarter;
  const T *y1 = y + quarter, *y2 = y1 + quarter, *y3 = y2 + quarter;
  T sum = 0;
#pragma omp simd reduction(+ : sum)
  for (Index i = 0; i < quarter; ++i)
    sum += (x[i] * y[i] + x1[i] * y1[i]) + (x2[i] * y2[i] + x3[i] * y3[i]);
  for (Index i = 4 * quarter; i < count; ++i) sum += x[i] * y[i];
  return sum;
}

template <class T>
void add_multiple(T factor, const T* x, T* sum, Index count) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) sum[i] += factor * x[i];
}

}  // namespace

std::optional<SparseHessian> SparseHessian::of(const Problem& problem, const Vector& weights,
                                               const MatrixOf<float>& residuals, double dropped) {
  const Index n = problem.rows();
  Vector least_masses(problem.classes), kept(problem.classes);
  parallel_for(problem.classes, 1 + (1 << 17) / n, [&](Index begin, Index end) {
    for (Index c = begin; c < end; ++c) {
      const float* g = &residuals(0, c);
      const double* weight = weights.data();
      simd::run([&] {
        double total = 0, count = 0;
#pragma omp simd reduction(+ : total)
        for (Index i = 0; i < n; ++i) total += weight[i] * curvature_of(g[i]);
        const double least = dropped * total / n;
#pragma omp simd reduction(+ : count)
        for (Index i = 0; i < n; ++i) count += weight[i] * curvature_of(g[i]) > least ? 1 : 0;
        least_masses[c] = least;
        kept[c] = count;
      });
    }
  });
  if (kept.sum() > kMostFilling * residuals.size()) return {};
  return SparseHessian(problem, weights, residuals, least_masses);
}

// Under the softmax a label is no entry, since its residual is minus the sum of the others. Its
// class's curvature lies in those others, on the 1/k of the rows that it has.
SparseHessian::SparseHessian(const Problem& problem, const Vector& weights,
                             const MatrixOf<float>& residuals, const Vector& least_masses)
    : problem_(&problem), weights_(&weights) {
  const Stripes stripes(problem, problem.classes);
  by_stripe_.resize(stripes.count());
  parallel_for(stripes.count(), 1, [&](Index s, Index) {
    Stripe& stripe = by_stripe_[s];
    for (Index i = stripes.first_row(s); i < stripes.first_row(s + 1); ++i) {
      const Index label = problem.is_softmax() ? problem.labels[i] : -1;
      const double for_label = label < 0 ? HUGE_VAL : least_masses[label] * problem.classes;
      for (Index c = 0; c < problem.classes; ++c) {
        const float g = residuals(i, c);
        if (weights[i] * std::fabs(g) > std::min(least_masses[c], for_label) && c != label)
          stripe.entries.push_back({static_cast<std::int32_t>(c), g});
      }
      stripe.starts.push_back(stripe.entries.size());
    }
  });
}

// With v counted from the label's own entry, and m = gᵀv, the softmax has Dv = g∘(v − m), less the
// sum of those at the label. V and the weights are scaled to keep float far from its limits.
template <class T>
Matrix SparseHessian::times(const Matrix& V) const {
  const Index d = V.rows(), k = V.cols();
  const double size = V.cwiseAbs().maxCoeff(), unit = weights_->maxCoeff();
  if (!std::isnormal(size)) return Matrix::Zero(d, k);
  const MatrixOf<T> directions = (V / size).cast<T>();
  const bool coupled = problem_->is_softmax();
  const Stripes stripes(*problem_, k);
  std::vector<MatrixOf<T>> sums(stripes.count());
  stripes.for_each_panel<T>([&](Index s, Index first, View<const T> features) {
    const Stripe& stripe = by_stripe_[s];
    const Index* starts = &stripe.starts[first - stripes.first_row(s)];
    MatrixOf<T>& sum = sums[s];
    if (sum.size() == 0) sum.setZero(d, k);
    std::vector<T> moves(k);
    simd::run([&] {
      for (Index i = 0; i < features.cols(); ++i) {
        const Index count = starts[i + 1] - starts[i], label = problem_->labels[first + i];
        if (count == 0) continue;
        const Entry* entries = &stripe.entries[starts[i]];
        const T *x = &features(0, i), weight = (*weights_)[first + i] / unit;
        const T own = coupled ? long_dot(x, &directions(0, label), d) : 0;
        T mean = 0, total = 0;
        for (Index e = 0; e < count; ++e) {
          moves[e] = long_dot(x, &directions(0, entries[e].column), d) - own;
          mean += entries[e].residual * moves[e];
        }
        for (Index e = 0; e < count; ++e) {
          const float g = entries[e].residual;
          const T change =
              weight * (coupled ? g * (moves[e] - mean) : T(curvature_of(g)) * moves[e]);
          add_multiple(change, x, &sum(0, entries[e].column), d);
          total += change;
        }
        if (coupled) add_multiple(-total, x, &sum(0, label), d);
      }
    });
  });
  Matrix product = Matrix::Zero(d, k);
  for (const MatrixOf<T>& sum : sums) product += size * unit * sum.template cast<double>();
  return product;
}

template Matrix SparseHessian::times<float>(const Matrix&) const;
template Matrix SparseHessian::times<double>(const Matrix&) const;

}  // namespace rmtfast::softmax
