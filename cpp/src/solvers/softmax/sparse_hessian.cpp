// Equation (S2), with the probability of a dropped class given to the row's label, which keeps the
// Hessian positive semidefinite.
#include "solvers/softmax/sparse_hessian.hpp"

#include "linalg/blas.hpp"
#include "solvers/softmax/link.hpp"

namespace rmtfast::softmax {

SparseHessian::SparseHessian(const Problem& problem, const Vector& weights)
    : problem_(&problem),
      unit_(weights.maxCoeff()),
      weights_(weights / unit_),
      stripes_(problem.features.stripes(problem.classes)),
      by_stripe_(stripes_.count()) {}

std::optional<SparseHessian> SparseHessian::of(const Problem& problem, const Vector& weights,
                                               const MatrixOf<float>& residuals, double dropped) {
  // A sparse product runs at about this share of the rate of a dense one.
  constexpr double kMostFilling = 0.4;
  SparseHessian hessian(problem, weights);
  const VectorOf<float> scaled = hessian.weights_.cast<float>();
  Vector least(problem.classes);
  for (Index c = 0; c < problem.classes; ++c) {
    const auto sizes = residuals.col(c).array().abs();
    least[c] = dropped * (scaled.array() * sizes * (1 - sizes)).mean();
  }
  hessian.stripes_.for_each_panel([&](Index stripe, Index first, Index count) {
    hessian.by_stripe_[stripe].push_back(
        hessian.entries_of(first, residuals.middleRows(first, count), least));
  });
  double kept = 0;
  for (const std::vector<Entries>& panels : hessian.by_stripe_)
    for (const Entries& entries : panels) kept += entries.rows.size();
  if (kept > kMostFilling * residuals.size()) return {};
  return hessian;
}

// Under the softmax a label's residual is minus the sum of the row's others. So its class's
// curvature lies in those others too, on the 1/k of the rows that it has.
SparseHessian::Entries SparseHessian::entries_of(Index first, View<const float> residuals,
                                                 const Vector& least) const {
  const Index count = residuals.rows(), k = residuals.cols();
  const bool coupled = problem_->is_softmax();
  const Index* labels = &problem_->labels[first];
  const VectorOf<float> weights = weights_.segment(first, count).cast<float>();
  std::vector<float> for_label(count, HUGE_VALF);
  for (Index i = 0; coupled && i < count; ++i) for_label[i] = least[labels[i]] * k;
  Entries entries;
  entries.of_label.resize(coupled ? count : 0);
  std::vector<std::int32_t> chosen(count);
  for (Index c = 0; c < k; ++c) {
    const float *g = &residuals(0, c), for_class = least[c];
    Index found = 0;
    for (Index i = 0; i < count; ++i) {
      chosen[found] = i;
      found +=
          (weights[i] * std::fabs(g[i]) > std::min(for_class, for_label[i])) | (labels[i] == c);
    }
    for (Index e = 0; e < found; ++e) {
      const std::int32_t i = chosen[e];
      const bool is_label = coupled && labels[i] == c;
      if (is_label) entries.of_label[i] = entries.rows.size();
      entries.rows.push_back(i);
      entries.residuals.push_back(is_label ? 0 : g[i]);
    }
    entries.starts.push_back(entries.rows.size());
  }
  return entries;
}

// With v counted from the label's own entry, and m = gᵀv, the softmax has Dv = g∘(v − m), less the
// sum of those at the label.
template <class T>
void SparseHessian::apply_curvature(const Entries& entries, const T* weights, T* moves) const {
  const Index size = entries.rows.size(), count = entries.of_label.size();
  const std::int32_t* rows = entries.rows.data();
  const float* g = entries.residuals.data();
  if (!problem_->is_softmax()) {
    for (Index e = 0; e < size; ++e) moves[e] *= weights[rows[e]] * T(curvature_of(g[e]));
    return;
  }
  std::vector<T> own(count), means(count), totals(count);
  for (Index i = 0; i < count; ++i) own[i] = moves[entries.of_label[i]];
  for (Index e = 0; e < size; ++e) means[rows[e]] += g[e] * (moves[e] -= own[rows[e]]);
  for (Index e = 0; e < size; ++e)
    totals[rows[e]] += moves[e] = weights[rows[e]] * g[e] * (moves[e] - means[rows[e]]);
  for (Index i = 0; i < count; ++i) moves[entries.of_label[i]] = -totals[i];
}

template <class T>
Matrix SparseHessian::times(const Matrix& V) const {
  const Index d = V.rows(), k = V.cols();
  const double size = V.cwiseAbs().maxCoeff();
  if (!std::isnormal(size)) return Matrix::Zero(d, k);
  const AlignedColumns<T> directions(d, k);
  linalg::copy<double, T>(Matrix(V / size), directions.view());
  const VectorOf<T> weights = weights_.cast<T>();
  std::vector<AlignedColumns<T>> sums(stripes_.count());
  std::vector<Index> done(stripes_.count());
  problem_->features.for_each_panel<T>(stripes_, [&](Index stripe, Index first, View<const T> x) {
    if (done[stripe] == 0) {
      sums[stripe] = {d, k};
      for (Index c = 0; c < k; ++c) std::fill_n(&sums[stripe].view()(0, c), d, T(0));
    }
    const Entries& entries = by_stripe_[stripe][done[stripe]++];
    const std::int32_t *rows = entries.rows.data(), *starts = entries.starts.data();
    VectorOf<T> moves(entries.rows.size());
    for (Index c = 0; c < k; ++c) {
      multiply_rows(x, rows + starts[c], starts[c + 1] - starts[c], &directions.view()(0, c),
                    moves.data() + starts[c]);
    }
    apply_curvature(entries, &weights[first], moves.data());
    for (Index c = 0; c < k; ++c) {
      add_rows(x, rows + starts[c], starts[c + 1] - starts[c], moves.data() + starts[c],
               &sums[stripe].view()(0, c));
    }
  });
  Matrix product = Matrix::Zero(d, k);
  for (const AlignedColumns<T>& sum : sums) {
    for (Index c = 0; c < sum.view().cols(); ++c) {
      product.col(c) +=
          size * unit_ * Eigen::Map<VectorOf<T>>(&sum.view()(0, c), d).template cast<double>();
    }
  }
  return product;
}

template Matrix SparseHessian::times<float>(const Matrix&) const;
template Matrix SparseHessian::times<double>(const Matrix&) const;

}  // namespace rmtfast::softmax
