#include "data/operator.hpp"

#include "simd/dispatch.hpp"

namespace rmtfast {

// With v, t = Av + offset. With c, sum += Aᵀ(c ∘ t), or Aᵀc if there is no v.
struct Operator::Pass {
  const double* v;
  double offset;
  double* t;
  const double* c;
  double* sum;

  // Four rows at a time, so that v, the centre and the sum are loaded a quarter as often.
  template <class T>
  void over_rows(View<const T> X, const double* centre, Index first, double* total) const {
    const Index p = X.cols();
    const double* const direction = v;
    for (Index i = 0; i < X.rows(); i += 4) {
      const Index count = std::min<Index>(4, X.rows() - i);
      const auto row = [&](Index k) { return &X(i + std::min(k, count - 1), 0); };
      const T *x0 = row(0), *x1 = row(1), *x2 = row(2), *x3 = row(3);
      double factors[4] = {};
      if (c) std::copy_n(c + first + i, count, factors);
      if (v) {
        double t0 = 0, t1 = 0, t2 = 0, t3 = 0;
#pragma omp simd reduction(+ : t0, t1, t2, t3)
        for (Index j = 0; j < p; ++j) {
          t0 += (x0[j] - centre[j]) * direction[j];
          t1 += (x1[j] - centre[j]) * direction[j];
          t2 += (x2[j] - centre[j]) * direction[j];
          t3 += (x3[j] - centre[j]) * direction[j];
        }
        const double dots[4] = {t0, t1, t2, t3};
        for (Index k = 0; k < count; ++k) factors[k] *= t[first + i + k] = dots[k] + offset;
      }
      if (!c) continue;
      const double c0 = factors[0], c1 = factors[1], c2 = factors[2], c3 = factors[3];
#pragma omp simd
      for (Index j = 0; j < p; ++j) {
        total[j] += (c0 * (x0[j] - centre[j]) + c1 * (x1[j] - centre[j])) +
                    (c2 * (x2[j] - centre[j]) + c3 * (x3[j] - centre[j]));
      }
    }
  }

  void over_entries(const SparseDesign& A, Index n, Index p) const {
    using Given = Eigen::Map<const Vector>;
    if (v) Eigen::Map<Vector>(t, n) = A.multiply(Given(v, p)).array() + offset;
    if (!c) return;
    Vector factors = Given(c, n);
    if (v) factors.array() *= Given(t, n).array();
    Eigen::Map<Vector>(sum, p) = A.multiply_transposed(factors);
  }

  // Each chunk has a sum of its own, so the result does not depend on the thread count.
  template <class T>
  void over_block(View<const T> X, const double* centre, Index first) const {
    const Index p = X.cols(), grain = std::max((Index{1} << 18) / p, X.rows() / 32) + 4;
    Matrix sums = Matrix::Zero(p, (X.rows() + grain - 1) / grain);
    parallel_for(X.rows(), grain, [&](Index begin, Index end) {
      simd::run([&] {
        over_rows(X.middleRows(begin, end - begin), centre, first + begin, &sums(0, begin / grain));
      });
    });
    for (Index k = 0; c && k < sums.cols(); ++k) Eigen::Map<Vector>(sum, p) += sums.col(k);
  }
};

namespace {

template <class T>
bool has_rows(View<const T> X) {
  return X.data() && (X.colStride() == 1 || X.cols() == 1);
}

}  // namespace

Operator::Operator(Design A) : A_(std::move(A)), sparse_(SparseDesign::of(A_)) {
  if (sparse_) {
    sparse_->keep_columns();
    return;
  }
  const Source& source = A_.X.source();
  const Index n = A_.rows(), p = A_.cols();
  if (has_rows(source.doubles()) || has_rows(source.floats())) return;
  if (n > std::max((Index{1} << 23) / p, 8 * p)) return;
  const auto copy = std::make_shared<Matrix>(p, n);
  const View<double> rows = View<double>(*copy).transpose();
  for_each_panel(n, p, [&](Index first, Index count) {
    source.read({first}, 0, rows.middleRows(first, count));
  });
  A_.X = Data(MatrixRef(rows), copy);
}

void Operator::run(const Pass& pass) {
  if (sparse_) return pass.over_entries(*sparse_, A_.rows(), A_.cols());
  const Source& source = A_.X.source();
  const double* centre = A_.centre.data();
  if (has_rows(source.doubles())) return pass.over_block(source.doubles(), centre, 0);
  if (has_rows(source.floats())) return pass.over_block(source.floats(), centre, 0);
  for_each_panel(A_.rows(), A_.cols(), [&](Index first, Index count) {
    const View<double> block = panel_.shape(count, A_.cols(), true);
    source.read({first}, 0, block);
    pass.over_block(MatrixRef(block), centre, first);
  });
}

Vector Operator::multiply(const double* v, double offset) {
  Vector t(A_.rows());
  run({v, offset, t.data(), nullptr, nullptr});
  return t;
}

Vector Operator::multiply_transposed(const Vector& c) {
  Vector sum = Vector::Zero(A_.cols());
  run({nullptr, 0, nullptr, c.data(), sum.data()});
  return sum;
}

Vector Operator::multiply_both(const double* v, double offset, const Vector& c, Vector& t) {
  Vector sum = Vector::Zero(A_.cols());
  t.resize(A_.rows());
  run({v, offset, t.data(), c.data(), sum.data()});
  return sum;
}

template <class T>
void Operator::gather(const Index* rows, const double* scales, const Vector& shift, View<T> out) {
  const Index p = out.cols();
  MatrixRef X = A_.X.source().doubles();
  const bool direct = has_rows(X);
  if (!direct) {
    const View<double> block = panel_.shape(out.rows(), p, true);
    A_.X.source().read({0, rows}, 0, block);
    X = block;
  }
  const double *centre = A_.centre.data(), *shifts = shift.data();
  parallel_for(out.rows(), (Index{1} << 18) / p, [&](Index begin, Index end) {
    simd::run([=] {
      for (Index k = begin; k < end; ++k) {
        T* to = &out(k, 0);
        const double* from = &X(direct ? rows[k] : k, 0);
        const double scale = scales ? scales[k] : 1;
#pragma omp simd
        for (Index j = 0; j < p; ++j)
          to[j] = static_cast<T>(scale * ((from[j] - centre[j]) - shifts[j]));
      }
    });
  });
}

template void Operator::gather(const Index*, const double*, const Vector&, View<float>);
template void Operator::gather(const Index*, const double*, const Vector&, View<double>);

}  // namespace rmtfast
