// The preconditioner t·C + 2zI, for X centred on the column's own mean Σ hᵢxᵢ/t, which frees it of
// the intercept. C is the covariance of the columns of X: each score's own, under its curvatures,
// where that is affordable, and otherwise the plain one.
#include "data/block_operator.hpp"
#include "linalg/inverse_factor.hpp"
#include "solvers/iterative/preconditioner.hpp"
#include "solvers/iterative/sweep.hpp"

namespace rmtfast::iterative {
namespace {

template <class T>
class ByCovariance : public Preconditioner<T> {
 public:
  explicit ByCovariance(const Outline& outline) : outline_(outline) {}

  Pass::Moments needs() const override { return Pass::Moments::means; }

  void update(Block<T>& moments, const Curvatures& curvatures) override {
    intercept_inverse_ = ratios(outline_.intercept * curvatures.moving, curvatures.totals);
    std::swap(moments, means_);
    const Block<T> factors = by_column<T>(intercept_inverse_);
    const Index stride = means_.stride();
    sweep(means_, 0, [=, m = means_.data(), f = factors.data()](Index j, T*) {
#pragma omp simd
      for (Index c = 0; c < stride; ++c) m[j * stride + c] *= f[c];
    });
    factorise(curvatures);
  }

  Vector apply(const Batch<T>& R, Batch<T>& Z) override {
    const Index stride = R.coef.stride();
    const Block<T> intercept = by_column<T>(R.intercept);
    const T *r = R.coef.data(), *r0 = intercept.data(), *m = means_.data();
    Z.coef.resize(R.coef.rows(), R.coef.cols());
    Z.intercept = intercept_inverse_.cwiseProduct(R.intercept);
    sweep(R.coef, 0, [=, z = Z.coef.data()](Index j, T*) {
      const Index at = j * stride;
#pragma omp simd
      for (Index c = 0; c < stride; ++c) z[at + c] = r[at + c] - m[at + c] * r0[c];
    });
    const Vector size = solve(Z.coef) + Z.intercept.cwiseProduct(R.intercept);
    Z.intercept -= sweep(R.coef, 1, [=, z = Z.coef.data()](Index j, T* sum) {
      const Index at = j * stride;
#pragma omp simd
      for (Index c = 0; c < stride; ++c) sum[c] += m[at + c] * z[at + c];
    });
    return size;
  }

 protected:
  const Outline& outline_;

 private:
  virtual void factorise(const Curvatures& curvatures) = 0;
  // In place. Returns each column's inner product of what it was and what it is.
  virtual Vector solve(Block<T>& V) = 0;

  Block<T> means_;
  Vector intercept_inverse_;
};

// One eigendecomposition serves every t and z.
template <class T>
class BySharedCovariance : public ByCovariance<T> {
 public:
  explicit BySharedCovariance(const Outline& outline)
      : ByCovariance<T>(outline),
        basis_(BlockOperator<T>::of({Data(MatrixOf<T>(outline.basis.cast<T>()))})) {}

 private:
  void factorise(const Curvatures& curvatures) override {
    const Block<T> mask = by_column<T>(curvatures.moving), totals = by_column<T>(curvatures.totals);
    inverse_.resize(this->outline_.columns(), mask.cols());
    const Index stride = inverse_.stride();
    const T *on = mask.data(), *t = totals.data(), ridge = T(curvatures.ridge);
    const double* spectrum = this->outline_.spectrum.data();
    sweep(inverse_, 0, [=, inverse = inverse_.data()](Index j, T*) {
#pragma omp simd
      for (Index c = 0; c < stride; ++c)
        inverse[j * stride + c] = on[c] / (t[c] * T(spectrum[j]) + ridge);
    });
  }

  Vector solve(Block<T>& V) override {
    basis_->multiply_transposed(V, rotated_);
    const Vector size = scale_entries(inverse_, rotated_, rotated_);
    basis_->multiply(rotated_, V);
    return size;
  }

  std::shared_ptr<const BlockOperator<T>> basis_;
  Block<T> inverse_, rotated_;
};

// A classifier's curvature lies near each class's boundary, and the rows there are not spread as
// all rows are. The fits of a batch share these covariances, which start as the plain one.
template <class T>
class ByOwnCovariances : public ByCovariance<T> {
 public:
  ByOwnCovariances(const Outline& outline, Passes& passes)
      : ByCovariance<T>(outline), passes_(passes), factors_(outline.outputs) {}

 private:
  // Of the plain covariance, for the directions that a sample misses.
  static constexpr double kPlainShare = 0.01;

  void factorise(const Curvatures& curvatures) override {
    const Outline& outline = this->outline_;
    const Index p = outline.columns(), d = outline.outputs, fits = curvatures.totals.size() / d;
    const auto by_score = [&](const Vector& values) -> Vector {
      return values.reshaped(d, fits).rowwise().sum();
    };
    moving_ = curvatures.moving;
    // A new sample waits until the passes since the last have cost as much as it does.
    if (curvatures.work_done - sampled_at_ >= outline.sampling_cost) {
      grams_ = passes_.sampled_grams(by_score(curvatures.totals) / (kSampledRowsPerColumn * p));
      sampled_at_ = curvatures.work_done;
    }
    const Vector totals =
        ratios(by_score(moving_.cwiseProduct(curvatures.totals)), by_score(moving_));
    for_each_score([&](Index c) {
      linalg::InverseFactor factor;
      factor.compute(p, [&](Matrix& H) {
        write_covariance(c, H);
        H *= totals[c];
        for (Index j = 0; j < p; ++j)
          if (outline.penalised[j] || H(j, j) <= 0) H(j, j) += curvatures.ridge;
      });
      factor.invert();
      factors_[c] = factor.lower().template cast<T>();
    });
  }

  void write_covariance(Index score, Matrix& C) const {
    const Index p = C.rows(), first = score * (p + 1);
    const double weight = grams_.size() ? grams_(p, first + p) : 0;
    C = this->outline_.covariance;
    if (!(weight > 0)) return;
    const Vector mean =
        this->outline_.intercept * grams_.row(p).segment(first, p).transpose() / weight;
    for (Index j = 0; j < p; ++j)
      C.col(j) = kPlainShare * C.col(j) + grams_.col(first + j).head(p) / weight - mean[j] * mean;
  }

  Vector solve(Block<T>& V) override {
    const Index d = factors_.size(), fits = V.cols() / d;
    Vector size(V.cols());
    for_each_score([&](Index c) {
      const View<T> own(V.data() + c, V.rows(), fits, V.stride(), d);
      MatrixOf<T> columns(V.rows(), fits);
      linalg::copy(View<const T>(own), View<T>(columns));
      for (Index k = 0; k < fits; ++k) columns.col(k) *= T(moving_[k * d + c]);
      const View<const T> M(factors_[c]);
      linalg::trmm<T>(linalg::Triangle::lower, M, columns);
      for (Index k = 0; k < fits; ++k)
        size[k * d + c] = columns.col(k).template cast<double>().squaredNorm();
      linalg::trmm<T>(linalg::Triangle::upper, M.transpose(), columns);
      linalg::copy(View<const T>(columns), own);
    });
    return size;
  }

  template <class Body>
  void for_each_score(Body body) const {
    const Index d = factors_.size(), tasks = std::min<Index>(d, 64);
    parallel_tasks(tasks, [&](Index task) {
      for (Index c = d * task / tasks; c < d * (task + 1) / tasks; ++c) body(c);
    });
  }

  Passes& passes_;
  Matrix grams_;
  double sampled_at_ = 0;
  Vector moving_;
  std::vector<MatrixOf<T>> factors_;  // The inverses of Cholesky factors.
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> by_covariance(const Outline& outline, Passes& passes) {
  if (outline.basis.size()) return std::make_unique<BySharedCovariance<T>>(outline);
  return std::make_unique<ByOwnCovariances<T>>(outline, passes);
}

template std::unique_ptr<Preconditioner<float>> by_covariance(const Outline&, Passes&);
template std::unique_ptr<Preconditioner<double>> by_covariance(const Outline&, Passes&);

}  // namespace rmtfast::iterative
