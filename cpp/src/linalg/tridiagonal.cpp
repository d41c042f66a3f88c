// The recurrences of equation (4).
#include "linalg/tridiagonal.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "linalg/blas.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast::linalg {
namespace {

// Whether sign·(T − xI) is positive definite.
bool definite(const Tridiagonal& T, double x, double sign) {
  double pivot = sign * (T.diagonal[0] - x);
  for (Index j = 1; pivot > 0 && j < T.order(); ++j) {
    const double off = T.off_diagonal[j - 1];
    pivot = sign * (T.diagonal[j] - x) - off / pivot * off;
  }
  return pivot > 0;
}

// Moves `outside` to within 1% of the spectrum's end, which lies between it and `inside`.
double approach(const Tridiagonal& T, double outside, double inside, double sign) {
  while (std::max(outside, inside) > 1.01 * std::min(outside, inside)) {
    const double middle = std::sqrt(outside) * std::sqrt(inside);
    (definite(T, middle, sign) ? outside : inside) = middle;
  }
  return outside;
}

constexpr Index kJoinedSteps = 4;

// forms(i, k) += Σ_j v_j²/D_j, with v_j = u_j − L(j, j − 1) v_{j−1}, for a strip of at most `lanes`
// rows. A tile of the strip stays in the first cache while every z goes over it. Compilers keep
// v and the sums in memory, so they take several steps between a load and a store. The factors have
// a column for each z, padded with zeros to a multiple of that many.
template <class T, int lanes, class Stored>
void strip_forms(View<const Stored> U, const MatrixOf<T>& multipliers,
                 const MatrixOf<T>& inverse_pivots, T* carried, View<double> forms) {
  constexpr Index depth = 64;
  const Index rows = U.rows(), p = U.cols();
  alignas(64) T tile[depth][lanes];
  for (Index first = 0; first < p; first += depth) {
    const Index width = std::min(depth, p - first);
    for (Index j = 0; j < width; ++j) {
      const Stored* column = &U(0, first + j);
      if (rows == lanes && U.rowStride() == 1) {
        for (int i = 0; i < lanes; ++i) tile[j][i] = column[i];
      } else {
        for (int i = 0; i < lanes; ++i) tile[j][i] = i < rows ? column[i * U.rowStride()] : 0;
      }
    }
    for (Index j = width; j % kJoinedSteps; ++j) std::fill_n(tile[j], lanes, T{0});
    for (Index k = 0; k < forms.cols(); ++k) {
      const T *multiplier = &multipliers(first, k), *inverse_pivot = &inverse_pivots(first, k);
      alignas(64) T v[lanes], sum[lanes];
      for (int i = 0; i < lanes; ++i) v[i] = first ? carried[k * lanes + i] : 0, sum[i] = 0;
      for (Index j = 0; j < width; j += kJoinedSteps) {
        const T *m = multiplier + j, *d = inverse_pivot + j;
        const T m0 = m[0], m1 = m[1], m2 = m[2], m3 = m[3];
        const T d0 = d[0], d1 = d[1], d2 = d[2], d3 = d[3];
#pragma omp simd
        for (int i = 0; i < lanes; ++i) {
          const T v0 = tile[j][i] - m0 * v[i], v1 = tile[j + 1][i] - m1 * v0;
          const T v2 = tile[j + 2][i] - m2 * v1, v3 = tile[j + 3][i] - m3 * v2;
          sum[i] += v0 * d0 * v0 + v1 * d1 * v1 + v2 * d2 * v2 + v3 * d3 * v3;
          v[i] = v3;
        }
      }
      for (int i = 0; i < lanes; ++i) carried[k * lanes + i] = v[i];
      double* out = &forms(0, k);
      for (Index i = 0; i < rows; ++i) out[i] = (first ? out[i] : 0) + sum[i];
    }
  }
}

}  // namespace

Interval eigenvalue_range(const Tridiagonal& T) {
  const double largest = T.diagonal.maxCoeff();
  if (!(largest > 1e-290)) return {0, 3 * std::max(largest, 0.0)};
  const double upper = approach(T, 3.01 * largest, largest, -1), resolved = 1e-17 * upper;
  return {definite(T, resolved, 1) ? approach(T, resolved, largest, 1) : 0, upper};
}

ShiftedFactors::ShiftedFactors(const Tridiagonal& T, const Vector& z)
    : multipliers_(z.size(), T.order()), inverse_pivots_(z.size(), T.order()) {
  for (Index j = 0; j < T.order(); ++j) {
    const double off = j ? T.off_diagonal[j - 1] : 0;
    for (Index k = 0; k < z.size(); ++k) {
      const double multiplier = multipliers_(k, j) = j ? off * inverse_pivots_(k, j - 1) : 0;
      // No pivot is below z, unless rounding has made T indefinite.
      const double pivot = T.diagonal[j] + z[k] - multiplier * off;
      inverse_pivots_(k, j) = 1 / (pivot >= z[k] ? pivot : z[k] + std::abs(T.diagonal[j]));
    }
  }
}

Matrix ShiftedFactors::solve(MatrixRef B) const {
  const Index p = B.rows(), d = B.cols(), m = count();
  Matrix solutions(p, d * m), x(m, p);
  for (Index c = 0; c < d; ++c) {
    x.col(0).setConstant(B(0, c));
    for (Index j = 1; j < p; ++j)
      for (Index k = 0; k < m; ++k) x(k, j) = B(j, c) - multipliers_(k, j) * x(k, j - 1);
    x.array() *= inverse_pivots_.array();
    for (Index j = p - 1; j > 0; --j)
      for (Index k = 0; k < m; ++k) x(k, j - 1) -= multipliers_(k, j) * x(k, j);
    copy<double, double>(x.transpose(), {&solutions(0, c), p, m, 1, p * d});
  }
  return solutions;
}

// The inverse's diagonal obeys g_j = 1/D_j + L(j + 1, j)² g_{j+1}.
Vector ShiftedFactors::traces() const {
  Vector traces = Vector::Zero(count()), carried = Vector::Zero(count());
  for (Index j = multipliers_.cols() - 1; j >= 0; --j) {
    for (Index k = 0; k < count(); ++k) {
      const double entry = inverse_pivots_(k, j) + carried[k];
      traces[k] += entry;
      carried[k] = multipliers_(k, j) * multipliers_(k, j) * entry;
    }
  }
  return traces;
}

template <class T, class Real>
void ShiftedFactors::forms(View<const T> U, View<double> forms) const {
  constexpr int lanes = 256 / sizeof(Real);
  const Index p = U.cols(), m = count();
  const Index padded = (p + kJoinedSteps - 1) / kJoinedSteps * kJoinedSteps;
  MatrixOf<Real> multipliers = MatrixOf<Real>::Zero(padded, m), inverse_pivots = multipliers;
  copy<double, Real>(multipliers_.transpose(), multipliers.topRows(p));
  copy<double, Real>(inverse_pivots_.transpose(), inverse_pivots.topRows(p));
  const Index grain = lanes * (1 + (Index{1} << 21) / (lanes * p * m));
  parallel_for(U.rows(), grain, [&](Index begin, Index end) {
    VectorOf<Real> carried(lanes * m);
    simd::run([&] {
      for (Index first = begin; first < end; first += lanes) {
        const Index rows = std::min<Index>(lanes, end - first);
        strip_forms<Real, lanes>(U.middleRows(first, rows), multipliers, inverse_pivots,
                                 carried.data(), forms.middleRows(first, rows));
      }
    });
  });
}

template <class T>
void ShiftedFactors::whiten(Index k, View<const T> U, View<double> V) const {
  const Index rows = U.rows();
  Vector carried = Vector::Zero(rows);
  simd::run([&] {
    for (Index j = 0; j < U.cols(); ++j) {
      const double multiplier = multipliers_(k, j), scale = std::sqrt(inverse_pivots_(k, j));
      const T* u = &U(0, j);
      double *v = carried.data(), *out = &V(0, j);
#pragma omp simd
      for (Index i = 0; i < rows; ++i) out[i] = scale * (v[i] = u[i] - multiplier * v[i]);
    }
  });
}

Matrix ShiftedFactors::colour(Index k, Matrix B) const {
  for (Index j = B.rows() - 1; j >= 0; --j) {
    B.row(j) *= std::sqrt(inverse_pivots_(k, j));
    if (j + 1 < B.rows()) B.row(j) -= multipliers_(k, j + 1) * B.row(j + 1);
  }
  return B;
}

#define RMTFAST_INSTANTIATE(T)                                               \
  template void ShiftedFactors::forms<T>(View<const T>, View<double>) const; \
  template void ShiftedFactors::whiten<T>(Index, View<const T>, View<double>) const;
RMTFAST_INSTANTIATE(float)
RMTFAST_INSTANTIATE(double)
#undef RMTFAST_INSTANTIATE
template void ShiftedFactors::forms<float, double>(View<const float>, View<double>) const;

}  // namespace rmtfast::linalg
