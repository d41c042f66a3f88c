// Equations (S1) and (S2). Loops run along the rows, so they vectorise for any number of classes.
#include "solvers/softmax/link.hpp"

#include "base/parallel.hpp"
#include "simd/dispatch.hpp"
#include "simd/elementary.hpp"

namespace rmtfast::softmax {
namespace {

// Probabilities stop at e to this power, so that no denormal reaches a product.
template <class T>
constexpr double kLeastExponent = std::is_same_v<T, float> ? -41 : -69;

template <class T>
RMTFAST_INLINE double floored_exp(double x) {
  return simd::exp(x < kLeastExponent<T> ? kLeastExponent<T> : x);
}

template <class T>
void softmax_residuals(const Index* labels, View<T> scores, double* losses) {
  const Index n = scores.rows(), k = scores.cols();
  VectorOf<T> largest(n);
  Vector sums = Vector::Zero(n), inverse_totals(n);
  T* top = largest.data();
  double *others = sums.data(), *inverse = inverse_totals.data();
  simd::run([=] {
    std::copy_n(&scores(0, 0), n, top);
    for (Index c = 1; c < k; ++c) {
      const T* s = &scores(0, c);
#pragma omp simd
      for (Index i = 0; i < n; ++i) top[i] = s[i] > top[i] ? s[i] : top[i];
    }
    for (Index i = 0; i < n; ++i) losses[i] = double{top[i]} - scores(i, labels[i]);
    for (Index c = 0; c < k; ++c) {
      T* s = &scores(0, c);
#pragma omp simd
      for (Index i = 0; i < n; ++i) {
        const double e = floored_exp<T>(double{s[i]} - top[i]);
        s[i] = T(e);
        others[i] += labels[i] == c ? 0 : e;
      }
    }
#pragma omp simd
    for (Index i = 0; i < n; ++i) {
      const double own = floored_exp<T>(-losses[i]);
      losses[i] += simd::log1p(others[i] + (own - 1));
      inverse[i] = 1 / (others[i] + own);
    }
    for (Index c = 0; c < k; ++c) {
      T* s = &scores(0, c);
#pragma omp simd
      for (Index i = 0; i < n; ++i) s[i] = T(s[i] * inverse[i]);
    }
    for (Index i = 0; i < n; ++i) scores(i, labels[i]) = T(-others[i] * inverse[i]);
  });
}

template <class T>
void logistic_residuals(const Index* labels, const double* weights, View<T> scores, double* losses,
                        double* by_class) {
  const Index n = scores.rows();
  std::fill_n(losses, n, 0.0);
  simd::run([=] {
    for (Index c = 0; c < scores.cols(); ++c) {
      T* s = &scores(0, c);
      double sum = 0;
#pragma omp simd reduction(+ : sum)
      for (Index i = 0; i < n; ++i) {
        const double sign = labels[i] == c ? -1 : 1, wrongness = sign * s[i];
        const double e = floored_exp<T>(-std::fabs(wrongness));
        const double loss = (wrongness > 0 ? wrongness : 0) + simd::log1p(e);
        s[i] = T(sign * (wrongness > 0 ? 1 : e) / (1 + e));
        losses[i] += loss;
        sum += weights[i] * loss;
      }
      by_class[c] += sum;
    }
  });
}

}  // namespace

template <class T>
void to_residuals(Multiclass loss, const Index* labels, const double* weights, View<T> scores,
                  double* row_losses, double* by_class) {
  if (loss == Multiclass::one_against_rest)
    return logistic_residuals(labels, weights, scores, row_losses, by_class);
  softmax_residuals(labels, scores, row_losses);
  for (Index i = 0; i < scores.rows(); ++i) by_class[0] += weights[i] * row_losses[i];
}

// With v counted from the label's own entry, and m = gᵀv, Dv = g∘(v − m) − m·e_y does not cancel.
template <class T>
void apply_curvature(Multiclass loss, const Index* labels, View<const float> residuals,
                     View<T> moves) {
  const Index n = moves.rows(), k = moves.cols();
  const auto for_each_entry = [=](auto update) {
    simd::run([=] {
      for (Index c = 0; c < k; ++c) {
        const float* g = &residuals(0, c);
        T* v = &moves(0, c);
#pragma omp simd
        for (Index i = 0; i < n; ++i) update(i, T{g[i]}, v[i]);
      }
    });
  };
  if (loss == Multiclass::one_against_rest)
    return for_each_entry([](Index, T g, T& v) { v *= std::fabs(g) * (1 - std::fabs(g)); });

  VectorOf<T> own_moves(n), means = VectorOf<T>::Zero(n);
  T *own = own_moves.data(), *mean = means.data();
  for (Index i = 0; i < n; ++i) own[i] = moves(i, labels[i]);
  for_each_entry([=](Index i, T g, T& v) { mean[i] += g * (v - own[i]); });
  for_each_entry([=](Index i, T g, T& v) { v = g * (v - own[i] - mean[i]); });
  for (Index i = 0; i < n; ++i) moves(i, labels[i]) -= mean[i];
}

Vector row_losses(Multiclass loss, const Index* labels, const Matrix& scores) {
  constexpr Index kRows = 512;
  Vector losses(scores.rows());
  parallel_for(scores.rows(), kRows, [&](Index begin, Index end) {
    Matrix block = scores.middleRows(begin, end - begin);
    Vector no_weights = Vector::Zero(kRows), by_class = Vector::Zero(scores.cols());
    to_residuals<double>(loss, labels + begin, no_weights.data(), block, &losses[begin],
                         by_class.data());
  });
  return losses;
}

#define RMTFAST_INSTANTIATE(T)                                                             \
  template void to_residuals<T>(Multiclass, const Index*, const double*, View<T>, double*, \
                                double*);                                                  \
  template void apply_curvature<T>(Multiclass, const Index*, View<const float>, View<T>);
RMTFAST_INSTANTIATE(float)
RMTFAST_INSTANTIATE(double)
#undef RMTFAST_INSTANTIATE

}  // namespace rmtfast::softmax
