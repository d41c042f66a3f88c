#include "rmtfast/mixture.hpp"

#include "base/checks.hpp"
#include "base/random.hpp"
#include "data/design.hpp"
#include "data/scatter.hpp"
#include "linalg/blas.hpp"
#include "linalg/workspace.hpp"
#include "theory/mixture/covariance.hpp"
#include "theory/mixture/dense_structure.hpp"

namespace rmtfast {

struct Mixture::Moments {
  Moments(Kind kind, MatrixRef given) : kind(kind), means(given.transpose().eigen()) {
    require(given.size() > 0, "means must have at least one class and one feature, but is ",
            given.rows(), "×", given.cols());
    require_finite("means", given);
    require(std::isfinite(means.squaredNorm()), "means are too large to square: rescale them");
  }

  Kind kind;
  Matrix means;  // p×k
  Matrix covariances;
  Vector scales;
  std::unique_ptr<theory::Structure> structure;
};

namespace {

void require_not_negative(const char* name, MatrixRef values) {
  require_finite(name, values);
  for (Index i = 0; i < values.rows(); ++i) {
    for (Index j = 0; j < values.cols(); ++j) {
      if (values(i, j) >= 0) continue;
      require(false, name, " must not be negative, but ", name, "[",
              values.cols() == 1 ? join(i) : join(i, ", ", j), "] is ", values(i, j));
    }
  }
}

void require_not_negative_per_class(const char* name, const Vector& values, Index k) {
  require_per_class(name, values, k);
  require_not_negative(name, values);
}

void require_shape(const std::string& name, MatrixRef values, Index rows, Index cols) {
  require(values.rows() == rows && values.cols() == cols, name, " must be ", rows, "×", cols,
          " to match means, but is ", values.rows(), "×", values.cols());
}

void require_matrices(Index count, Index p) {
  require_memory(8.0 * count * p * p, join("a mixture with full covariances at p = ", p));
}

}  // namespace

Mixture::Mixture(std::shared_ptr<const Moments> moments, Vector counts)
    : moments_(std::move(moments)), counts_(std::move(counts)) {
  require_not_negative_per_class("counts", counts_, moments_->means.cols());
  require_positive("the sum of counts", counts_.sum());
  require(structure().traces().allFinite(), "covariances are too large to add: rescale them");
}

Mixture Mixture::dense(MatrixRef means, const std::vector<MatrixRef>& covariances, Vector counts,
                       double round_off) {
  auto moments = std::make_shared<Moments>(Kind::dense, means);
  const Index k = means.rows(), p = means.cols();
  require(static_cast<Index>(covariances.size()) == k,
          "covariances must have one matrix for each of the ", k, " classes, but has ",
          covariances.size());
  require_matrices(2 * k + 2, p);
  moments->covariances.resize(p, k * p);
  std::vector<Matrix> roots(k);
  const auto take_class = [&](Index a) {
    const std::string name = "covariances[" + std::to_string(a) + "]";
    require_shape(name, covariances[a], p, p);
    const View<double> stored = moments->covariances.middleCols(a * p, p);
    linalg::copy(covariances[a], stored);
    theory::symmetrise(name, stored, round_off);
    roots[a] = theory::triangular_root(name, stored, round_off);
    checkpoint();
  };
  // Smaller matrices are not worth a thread, and BLAS shares larger ones out well.
  constexpr Index least_for_tasks = 128, most_for_tasks = 2048;
  if (least_for_tasks <= p && p <= most_for_tasks) {
    parallel_tasks(k, take_class);
  } else {
    for (Index a = 0; a < k; ++a) take_class(a);
  }
  moments->structure =
      std::make_unique<theory::Dense>(moments->means, moments->covariances, std::move(roots));
  return {std::move(moments), std::move(counts)};
}

Mixture Mixture::diagonal(MatrixRef means, MatrixRef variances, Vector counts) {
  auto moments = std::make_shared<Moments>(Kind::diagonal, means);
  require_shape("covariances", variances, means.rows(), means.cols());
  require_not_negative("covariances", variances);
  moments->covariances = variances.transpose().eigen();
  moments->structure = theory::diagonal_structure(moments->means, moments->covariances);
  return {std::move(moments), std::move(counts)};
}

Mixture Mixture::isotropic(MatrixRef means, Vector variances, Vector counts) {
  auto moments = std::make_shared<Moments>(Kind::isotropic, means);
  require_not_negative_per_class("covariances", variances, means.rows());
  moments->covariances = variances.transpose();
  moments->structure =
      theory::diagonal_structure(moments->means, moments->covariances.replicate(means.cols(), 1));
  return {std::move(moments), std::move(counts)};
}

Mixture Mixture::shared(MatrixRef means, MatrixRef covariance, Vector counts, Vector scales,
                        double round_off) {
  auto moments = std::make_shared<Moments>(Kind::shared, means);
  const Index k = means.rows(), p = means.cols();
  require_shape("covariance", covariance, p, p);
  if (scales.size() == 0) scales.setOnes(k);
  require_not_negative_per_class("scales", scales, k);
  linalg::require_symmetric_eigenvectors(p);
  require_matrices(4, p);
  moments->covariances = covariance.eigen();
  theory::symmetrise("covariance", moments->covariances, round_off);
  auto basis = theory::semidefinite_eigenbasis("covariance", moments->covariances, round_off);
  moments->structure =
      theory::diagonal_structure(moments->means, linalg::product(basis.values, scales.transpose()),
                                 std::move(basis.vectors), basis.round_off);
  moments->scales = std::move(scales);
  return {std::move(moments), std::move(counts)};
}

Mixture Mixture::from_samples(const Data& X, const IndexVector& labels, Vector counts) {
  require_samples("X", X);
  const Index n = X.rows(), p = X.cols();
  require(labels.size() == n, "labels must have one value for each of the ", n,
          " rows of X, but has ", labels.size());
  const Index k = labels.maxCoeff() + 1;
  require(labels.minCoeff() >= 0 && k <= n,
          "labels must take the values 0, …, k − 1, but run from ", labels.minCoeff(), " to ",
          k - 1);
  if (counts.size() > 0) require_not_negative_per_class("counts", counts, k);
  require_matrices(3 * k + 2, p);

  auto classes = rmtfast::sample::class_scatters({X, Matrix(n, 0), {}}, labels);
  Matrix means(k, p);
  Vector sizes(k);
  std::vector<MatrixRef> covariances;
  for (Index a = 0; a < k; ++a) {
    require(classes.count(a), "labels must take every value below ", k, ", but class ", a,
            " has no sample");
    auto& sums = classes[a];
    sizes[a] = sums.weight;
    means.row(a) = sums.x_mean.value;
    sums.gram /= sums.weight;
    linalg::mirror_lower(sums.gram);
    covariances.push_back(sums.gram);
  }
  return dense(means, covariances, counts.size() > 0 ? counts : sizes)
      .with_estimated_from(static_cast<double>(n));
}

Mixture Mixture::with_counts(Vector counts) const {
  return Mixture(moments_, std::move(counts)).with_estimated_from(estimated_from_);
}

Mixture Mixture::with_estimated_from(double samples) const {
  require(std::isfinite(samples) && samples >= 0,
          "estimated_from must be a finite number of samples, but is ", samples);
  Mixture marked = *this;
  marked.estimated_from_ = samples;
  return marked;
}

Mixture::Kind Mixture::kind() const { return moments_->kind; }
MatrixRef Mixture::means() const { return moments_->means.transpose(); }
const Matrix& Mixture::stored_covariances() const { return moments_->covariances; }
const Vector& Mixture::scales() const { return moments_->scales; }
const theory::Structure& Mixture::structure() const { return *moments_->structure; }

Matrix Mixture::covariance(Index a) const {
  require(a >= 0 && a < classes(), "the class must be in 0, …, ", classes() - 1, ", but is ", a);
  const Index p = dimension();
  const Matrix& stored = stored_covariances();
  require_matrices(1, p);
  if (kind() == Kind::dense) return stored.middleCols(a * p, p);
  if (kind() == Kind::shared) return scales()[a] * stored;
  if (kind() == Kind::diagonal) return stored.col(a).asDiagonal();
  return stored(0, a) * Matrix::Identity(p, p);
}

Mixture::Sample Mixture::sample(std::uint64_t seed, std::uint64_t stream) const {
  const Index p = dimension();
  const Vector sizes = counts_.array().round();
  require(sizes.sum() >= 1, "counts must round to at least one sample, but sum to ", total_count());
  require_memory(8 * sizes.sum() * (p + 1.0), "the sample");
  const auto n = static_cast<Index>(sizes.sum());
  Sample sample{Matrix(n, p), IndexVector(n)};
  Random random(seed, stream);
  for (Index a = 0, start = 0; a < classes(); start += static_cast<Index>(sizes[a++])) {
    for_each_panel(static_cast<Index>(sizes[a]), p, [&](Index first, Index count) {
      Matrix columns = random.normal(p, count);
      structure().apply_root(a, columns);
      columns = structure().from_basis(std::move(columns));
      columns.colwise() += moments_->means.col(a);
      linalg::copy<double, double>(columns.transpose(), sample.X.middleRows(start + first, count));
      sample.labels.segment(start + first, count).setConstant(a);
    });
  }
  return sample;
}

}  // namespace rmtfast
