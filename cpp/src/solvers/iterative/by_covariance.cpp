#include "solvers/iterative/preconditioner.hpp"

#include "solvers/iterative/sweep.hpp"

namespace rmtfast::iterative {
namespace {

// out = factors∘in. Returns ⟨in, out⟩ for each column.
template <class T>
Vector scale_entries(const Block<T>& factors, const Block<T>& in, Block<T>& out) {
  const Index stride = in.stride();
  const T *f = factors.data(), *r = in.data();
  T* z = out.data();
  return sweep(in, 1, [=](Index j, T* sum) {
    const Index at = j * stride;
#pragma omp simd
    for (Index c = 0; c < stride; ++c) {
      const T scaled = f[at + c] * r[at + c];
      sum[c] += scaled * r[at + c];
      z[at + c] = scaled;
    }
  });
}

}  // namespace

template <class T>
Preconditioner<T>::Preconditioner(const Outline& outline) : outline_(outline) {
  if (outline.basis.size())
    basis_ = BlockOperator<T>::of({Data(MatrixOf<T>(outline.basis.cast<T>()))});
}

template <class T>
void Preconditioner<T>::update(Block<T>& moments, const Vector& curvature, const Vector& moving,
                               double ridge) {
  intercept_inverse_ = ratios(outline_.intercept * moving, curvature);
  std::swap(moments, basis_ ? means_ : inverse_);
  if (basis_) inverse_.resize(means_.rows(), means_.cols());
  const Block<T> mask = by_column<T>(moving), total = by_column<T>(curvature),
                 inverse_total = by_column<T>(intercept_inverse_);
  const Index stride = inverse_.stride();
  const T *on = mask.data(), *t = total.data(), *per_t = inverse_total.data();
  const double *penalised = outline_.penalised.data(), *spectrum = outline_.spectrum.data();
  T *inverse = inverse_.data(), *means = basis_ ? means_.data() : nullptr;
  const T trust = basis_ ? 1 : T(0.3);
  sweep(inverse_, 0, [=](Index j, T*) {
    T* row = inverse + j * stride;
    const T shift = T(means ? ridge : ridge * penalised[j]);
    for (Index c = 0; means && c < stride; ++c) {
      row[c] = t[c] * T(spectrum[j]);
      means[j * stride + c] *= per_t[c];
    }
#pragma omp simd
    for (Index c = 0; c < stride; ++c) {
      const T diagonal = trust * std::max(row[c], T{0}) + shift;
      row[c] = on[c] / (diagonal > 0 ? diagonal : T(ridge));
    }
  });
}

template <class T>
Vector Preconditioner<T>::apply(const Batch<T>& R, Batch<T>& Z) {
  Z.coef.resize(R.coef.rows(), R.coef.cols());
  Z.intercept = intercept_inverse_.cwiseProduct(R.intercept);
  const Vector size = Z.intercept.cwiseProduct(R.intercept);
  return size + (basis_ ? apply_in_basis(R, Z) : scale_entries(inverse_, R.coef, Z.coef));
}

template <class T>
Vector Preconditioner<T>::apply_in_basis(const Batch<T>& R, Batch<T>& Z) {
  const Index stride = R.coef.stride();
  const Block<T> intercept = by_column<T>(R.intercept);
  const T *r = R.coef.data(), *r0 = intercept.data(), *m = means_.data();
  sweep(R.coef, 0, [=, z = Z.coef.data()](Index j, T*) {
    const Index at = j * stride;
#pragma omp simd
    for (Index c = 0; c < stride; ++c) z[at + c] = r[at + c] - m[at + c] * r0[c];
  });
  basis_->multiply_transposed(Z.coef, rotated_);
  const Vector size = scale_entries(inverse_, rotated_, rotated_);
  basis_->multiply(rotated_, Z.coef);
  Z.intercept -= sweep(R.coef, 1, [=, z = Z.coef.data()](Index j, T* sum) {
    const Index at = j * stride;
#pragma omp simd
    for (Index c = 0; c < stride; ++c) sum[c] += m[at + c] * z[at + c];
  });
  return size;
}

template class Preconditioner<float>;
template class Preconditioner<double>;

}  // namespace rmtfast::iterative
