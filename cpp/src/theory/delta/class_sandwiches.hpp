// What the solvers need of the matrices H_a = VᵀP Σ_a PV, one for each class. In their compact form
// they are H_a = Yᵀ diag(σ_a) Y, with Y = PV, and are never formed.
#pragma once

#include "base/parallel.hpp"
#include "linalg/blas.hpp"
#include "theory/mixture/structure.hpp"

namespace rmtfast::theory {

// XᵀAX
template <class T>
MatrixOf<T> congruence(const MatrixOf<T>& A, linalg::In<T> X) {
  return linalg::product<T>(X.transpose(), linalg::product<T>(A, X));
}

// Column a is Mᵀσ_a.
template <class T>
MatrixOf<T> weigh_by_variances(const Sandwiches<T>& H, const MatrixOf<T>& M) {
  return linalg::product<T>(M.transpose(), MatrixOf<T>(H.variances->template cast<T>()));
}

// tr(K H_a)
template <class T>
VectorOf<T> class_traces(const Sandwiches<T>& H, const MatrixOf<T>& K) {
  if (H.variances) {
    const MatrixOf<T> forms =
        linalg::product<T>(H.solved, K).cwiseProduct(H.solved).rowwise().sum();
    return weigh_by_variances(H, forms).transpose();
  }
  VectorOf<T> traces(H.classes.size());
  for (Index a = 0; a < traces.size(); ++a)
    traces[a] = K.cwiseProduct(H.classes[a].transpose()).sum();
  return traces;
}

// Adds tr(K H_a K H_b) to entry (a, b) of `pairs`, for a symmetric K.
template <class T>
void add_pair_traces(const Sandwiches<T>& H, const MatrixOf<T>& K, MatrixOf<T>& pairs) {
  if (H.variances) {  // σ_aᵀ(YKYᵀ ∘ YKYᵀ)σ_b, by strips of YKYᵀ.
    constexpr Index strip = 256;
    const MatrixOf<T> YK = linalg::product<T>(H.solved, K), sigma = H.variances->template cast<T>();
    for (Index first = 0; first < YK.rows(); first += strip) {
      const Index count = std::min(strip, YK.rows() - first);
      MatrixOf<T> rows = linalg::product<T>(YK.middleRows(first, count), H.solved.transpose());
      rows = rows.cwiseProduct(rows);
      linalg::gemm<T>(1, sigma.middleRows(first, count).transpose(),
                      linalg::product<T>(rows, sigma), 1, pairs);
      checkpoint();
    }
    return;
  }
  // KH_aK is formed for a few classes at a time, so that it stays in cache while the H_b go by.
  constexpr Index batch = 8;
  const Index k = H.classes.size();
  std::vector<MatrixOf<T>> wrapped(batch);
  for (Index first = 0; first < k; first += batch) {
    const Index end = std::min(k, first + batch);
    for (Index a = first; a < end; ++a) wrapped[a - first] = congruence<T>(H.classes[a], K);
    for (Index b = 0; b < end; ++b) {
      for (Index a = std::max(b, first); a < end; ++a)
        pairs(b, a) = pairs(a, b) += wrapped[a - first].cwiseProduct(H.classes[b]).sum();
    }
    checkpoint();
  }
}

// Column l is the diagonal of SᵀH_l S.
template <class T>
MatrixOf<T> diagonals_of_congruences(const Sandwiches<T>& H, const MatrixOf<T>& S) {
  if (H.variances) {
    const MatrixOf<T> YS = linalg::product<T>(H.solved, S);
    return weigh_by_variances(H, MatrixOf<T>(YS.cwiseProduct(YS)));
  }
  MatrixOf<T> diagonals(S.cols(), H.classes.size());
  for (Index l = 0; l < diagonals.cols(); ++l) {
    diagonals.col(l) = linalg::product<T>(H.classes[l], S).cwiseProduct(S).colwise().sum();
    checkpoint();
  }
  return diagonals;
}

// Sets column l of `out` to the entries of BᵀH_l B.
inline void set_congruences(const Sandwiches<double>& H, const Matrix& B, Matrix& out) {
  const Matrix YB = H.variances ? linalg::product(H.solved, B) : Matrix();
  for (Index l = 0; l < out.cols(); ++l) {
    const View<double> square(&out(0, l), B.cols(), B.cols(), 1, B.cols());
    if (H.variances) {
      linalg::gemm(1.0, YB.transpose(), Matrix(H.variances->col(l).asDiagonal() * YB), 0.0, square);
    } else {
      linalg::gemm(1.0, B.transpose(), linalg::product(H.classes[l], B), 0.0, square);
    }
    checkpoint();
  }
}

}  // namespace rmtfast::theory
