// The map of δ and its Jacobian Ψ, equations (8), (9) and (11).

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "base/parallel.hpp"
#include "linalg/lapack.hpp"
#include "theory/delta/class_sandwiches.hpp"
#include "theory/delta/solver.hpp"

namespace rmtfast::theory {
namespace {

// tr AB
template <class T>
T trace_of_product(const MatrixOf<T>& A, const MatrixOf<T>& B) {
  return A.cwiseProduct(B.transpose()).sum();
}

// Orthonormal rows R with M = (MRᵀ)R, where the columns of MRᵀ are orthogonal. Means that are
// collinear, or far from the origin, then cause no cancellation in Woodbury's identity.
Matrix principal_coordinates(const Matrix& M) {
  Matrix vectors = linalg::product(M.transpose(), M);
  linalg::symmetric_eigen(vectors, true);
  return vectors.transpose();
}

// Makes the rows of R orthogonal under the weights w, the last first, and returns the unit upper
// triangular U that restores them. Each column of VU then adds only shorter columns to one of V, so
// short directions are not lost beside long ones. Nearly weightless rows are left as they are.
template <class T>
MatrixOf<T> orthogonalise(MatrixOf<T>& R, const VectorOf<T>& w) {
  MatrixOf<T> U = MatrixOf<T>::Identity(R.rows(), R.rows());
  for (Index j = R.rows() - 1; j > 0; --j) {
    const VectorOf<T> dual = R.row(j).transpose().cwiseProduct(w);
    const auto along = [&](Index i) { return R.row(i).transpose().cwiseProduct(dual).sum(); };
    const T length = along(j);
    for (Index i = 0; i < j; ++i) {
      const T share = along(i) / length;
      if (!(std::abs(share) <= 100)) continue;
      U(i, j) = share;
      R.row(i) -= share * R.row(j);
    }
  }
  return U;
}

}  // namespace

template <class T>
DeltaSolver<T>::DeltaSolver(const Mixture& mixture, Means means, bool exact_psi)
    : mixture_(mixture),
      means_(means),
      exact_psi_(exact_psi),
      n_(mixture.total_count()),
      shares_(mixture.shares()),
      sizes_(mixture.structure().traces()),
      inverse_(mixture.structure().inverse<T>()) {
  if (means == Means::ignored) return;
  require(means != Means::centred || n_ > 1,
          "counts must sum to more than 1 to fit an intercept, but sum to ", n_);
  const Matrix& given = mixture.structure().means();
  Matrix centred;
  if (means == Means::centred) centred = given.colwise() - linalg::product(given, shares_).col(0);
  const Matrix& M = means == Means::centred ? centred : given;
  sizes_ += M.colwise().squaredNorm();
  const Matrix rotation = principal_coordinates(M);
  span_ = linalg::product(M, rotation.transpose());
  // The columns ascend in length. Those that are only round-off are dropped.
  const double negligible = 8 * kEpsilon * span_.rightCols(1).norm();
  Index rank = span_.cols();
  while (rank > 0 && span_.col(span_.cols() - rank).norm() <= negligible) --rank;
  if (rank < span_.cols()) span_ = span_.rightCols(rank).eval();
  coordinates_ = rotation.bottomRows(rank);
  if (inverse_->is_compact(rank)) return;
  require_memory(1.0 * sizeof(T) * shares_.size() * rank * rank,
                 join("the theory of ", shares_.size(), " classes"));
}

template <class T>
VectorOf<T> DeltaSolver<T>::weights(const VectorOf<T>& delta) const {
  VectorOf<T> w(delta.size());
  for (Index a = 0; a < w.size(); ++a) w[a] = shares_[a] / (1.0 + delta[a]);
  return w;
}

template <class T>
auto DeltaSolver<T>::factor(T z, const VectorOf<T>& w) -> std::optional<Woodbury> {
  checkpoint();
  ++evaluations_;
  if (!w.allFinite() || !inverse_->factor(w, z)) return std::nullopt;
  Woodbury update;
  const Index r = span_.cols();
  if (r == 0) return update;
  MatrixOf<T> R = coordinates_.cast<T>();
  if (means_ == Means::centred) {
    R.colwise() -= linalg::product<T>(R, VectorOf<T>(w / w.sum())).col(0);
  }
  // Now M = (VU)R and Σ w_a m_a m_aᵀ = (VU)Ω(VU)ᵀ, so that Q̄VU = PVU(I + ΩG)⁻¹.
  const MatrixOf<T> U = orthogonalise(R, w), G = congruence<T>(inverse_->forms(span_), U);
  const MatrixOf<T> omega = linalg::product<T>(MatrixOf<T>(R * w.asDiagonal()), R.transpose());
  MatrixOf<T> system = MatrixOf<T>::Identity(r, r), inverse = MatrixOf<T>::Zero(r, r);
  linalg::gemm<T>(1, omega, G, 1, system);
  for (Index i = 0; i < r; ++i) {
    const double weight = std::max(std::abs(omega(i, i)), kEpsilon * w.cwiseAbs().sum());
    inverse(i, i) = 1 / std::sqrt(weight) / std::sqrt(1 + weight * std::abs(G(i, i)));
    system.row(i) *= inverse(i, i);
  }
  if (!linalg::solve<T>(std::move(system), inverse)) return std::nullopt;
  // Both products are symmetric, and each has one triangle that is free of cancellation.
  MatrixOf<T> K = linalg::product<T>(inverse, omega), forms = linalg::product<T>(G, inverse);
  linalg::mirror_lower<T>(K);
  linalg::mirror_lower<T>(forms.transpose());
  update.K = congruence<T>(K, U.transpose());
  update.S = linalg::product<T>(U, linalg::product<T>(inverse, R));
  update.forms = congruence<T>(forms, R);
  update.cancellation = G.diagonal().cwiseProduct(K.diagonal()).cwiseAbs().maxCoeff();
  return update;
}

template <class T>
std::optional<VectorOf<T>> DeltaSolver<T>::evaluate(DeltaSolution<T>& state, bool with_psi) {
  const Index k = shares_.size();
  const VectorOf<T>& w = state.weights = weights(state.delta);
  const std::optional<Woodbury> update = factor(state.z, w);
  if (!update) return std::nullopt;

  // These traces are of P at first, and become those of Q̄.
  Traces<T> traces = inverse_->traces(with_psi);
  const Structure& structure = mixture_.structure();
  const double norm_of_P = std::min(std::abs(traces.plain), 1 / std::abs(state.z));
  state.round_off =
      kEpsilon + structure.round_off() * w.cwiseAbs().dot(structure.traces()) * norm_of_P;
  state.mean_forms.setZero(k, k);
  MatrixOf<T> spreads;  // Entry (a, l) is m_aᵀQ̄ Σ_l Q̄m_a.
  if (with_psi) spreads = state.squared_forms = state.mean_forms;
  state.sandwiches = {};
  if (span_.cols() > 0) {
    const auto& [K, S, forms, cancellation] = *update;
    Sandwiches<T> H = inverse_->compact_sandwiches(span_, with_psi ? K : MatrixOf<T>());
    state.mean_forms = forms;
    if (with_psi && structure.round_off() > 0) state.squared_forms = congruence(H.plain, S);
    traces.plain -= trace_of_product(K, H.plain);
    // The terms that are removed may cancel each other too.
    const double removed = K.cwiseAbs().cwiseProduct(H.plain.cwiseAbs()).sum();
    const double in_trace = exact_psi_ ? 0 : 4 * removed / std::abs(traces.plain);
    state.round_off += 4 * kEpsilon * (1 + cancellation) * (1 + in_trace);
    traces.classes -= class_traces(H, K);
    if (with_psi) {
      traces.pairs -= H.pairs + H.pairs.transpose();
      add_pair_traces(H, K, traces.pairs);
      spreads = diagonals_of_congruences(H, S);
      state.loadings = S;
      state.sandwiches = std::move(H);
    }
  }
  state.trace = traces.plain;

  // The constant feature adds 1/Σw to every form m_aᵀQ̄m_b.
  const T constant = means_ == Means::centred ? 1.0 / w.sum() : T(0);
  VectorOf<T> value(k);
  if (with_psi) state.psi_within = state.psi.setZero(k, k);
  for (Index l = 0; l < k; ++l) {
    value[l] = (traces.classes[l] + state.mean_forms(l, l) + constant) / n_;
    for (Index a = 0; with_psi && a < k; ++a) {
      const T form = state.mean_forms(l, a) + constant;
      const T scale = w[a] / (n_ * (1.0 + state.delta[a]));
      state.psi_within(l, a) = scale * (traces.pairs(l, a) + spreads(l, a));
      state.psi(l, a) = state.psi_within(l, a) + scale * (spreads(a, l) + form * form);
    }
  }
  if (!value.allFinite() || !state.psi.allFinite()) return std::nullopt;
  return value;
}

template <class T>
MatrixOf<T> DeltaSolver<T>::matrix(T z, const VectorOf<T>& delta) {
  const std::optional<Woodbury> update = factor(z, weights(delta));
  require(update.has_value(), "z = ", z,
          " is too small for the matrix to exist in double precision");
  MatrixOf<T> Q = inverse_->dense();
  if (span_.cols() == 0) return Q;
  const MatrixOf<T> Y = inverse_->apply(MatrixOf<T>(span_.cast<T>()));
  linalg::gemm<T>(-1, linalg::product<T>(Y, update->K), Y.transpose(), 1, Q);
  linalg::mirror_lower<T>(Q);
  return Q;
}

#define RMTFAST_INSTANTIATE(T)                                                           \
  template DeltaSolver<T>::DeltaSolver(const Mixture&, Means, bool);                     \
  template std::optional<VectorOf<T>> DeltaSolver<T>::evaluate(DeltaSolution<T>&, bool); \
  template MatrixOf<T> DeltaSolver<T>::matrix(T, const VectorOf<T>&);
RMTFAST_INSTANTIATE(double)
RMTFAST_INSTANTIATE(Complex)
#undef RMTFAST_INSTANTIATE

}  // namespace rmtfast::theory
