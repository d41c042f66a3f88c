// Covariances that are diagonal in one basis. Everything but `dense` is linear in p.
#include <algorithm>
#include <utility>

#include "base/checks.hpp"
#include "base/constants.hpp"
#include "base/parallel.hpp"
#include "linalg/lapack.hpp"
#include "theory/mixture/structure.hpp"

namespace rmtfast::theory {
namespace {

template <class T>
class DiagonalInverse final : public Inverse<T> {
 public:
  DiagonalInverse(const Matrix& variances, const Vector& traces)
      : variances_(variances), traces_(traces), k_(variances.cols()), P_(variances.rows()) {}

  bool factor(const VectorOf<T>& w, T z) override {
    // In this unit the squared modulus of an entry cannot overflow.
    const double unit = 1 / (std::abs(z) + w.cwiseAbs().dot(traces_));
    bool exists = true;
    by_blocks([&](Index first, Index count) {
      auto P = P_.segment(first, count).array();
      P.setConstant(z);
      for (Index a = 0; a < k_; ++a) P += w[a] * variances_.col(a).segment(first, count).array();
      if constexpr (std::is_same_v<T, Complex>) {
        P *= unit;
        P = P.conjugate() * (unit / P.abs2());
      } else {
        exists &= P.minCoeff() > 0;
        P = P.inverse();
      }
      exists &= std::isfinite(std::abs(P.sum()));
    });
    return exists;
  }

  Traces<T> traces(bool pairs) override {
    Traces<T> result{0, VectorOf<T>::Zero(k_), {}};
    if (pairs) result.pairs.setZero(k_, k_);
    by_blocks([&](Index first, Index count) {
      times_P(variances_, first, count, ratios_);
      result.plain += P_.segment(first, count).sum();
      for (Index a = 0; a < k_; ++a) result.classes[a] += ratios_.col(a).sum();
      if (pairs) add_gram(ratios_, ratios_, result.pairs);
    });
    return result;
  }

  VectorOf<T> squared_traces() override {
    VectorOf<T> result(k_);
    for (Index a = 0; a < k_; ++a) {
      result[a] = (P_.array() * variances_.col(a).array() * P_.array()).sum();
    }
    return result;
  }

  MatrixOf<T> apply(View<const T> V) override { return P_.asDiagonal() * V.eigen(); }

  MatrixOf<T> forms(MatrixRef V) override {
    MatrixOf<T> result = MatrixOf<T>::Zero(V.cols(), V.cols());
    by_blocks([&](Index first, Index count) {
      load(V, first, count);
      add_gram(vectors_, solved_, result);
    });
    return result;
  }

  Sandwiches<T> sandwiches(MatrixRef V, const MatrixOf<T>& K) override {
    return sandwiches_of(k_, V, K);
  }

  // The pair traces cost p²(r + k) from the compact form, and the k matrices cost pkr² to form.
  bool is_compact(Index r) const override {
    constexpr double kFewEntries = 1 << 18;
    const double entries = 1.0 * k_ * r * r;
    return entries > std::max(kFewEntries, 1.0 * P_.size() * (r + k_));
  }

  Sandwiches<T> compact_sandwiches(MatrixRef V, const MatrixOf<T>& K) override {
    if (!is_compact(V.cols())) return sandwiches(V, K);
    Sandwiches<T> result = sandwiches_of(0, V, K);
    result.solved = apply(MatrixOf<T>(V.eigen().template cast<T>()));
    result.variances = &variances_;
    return result;
  }

  MatrixOf<T> dense() override {
    const double p = static_cast<double>(P_.size());
    require_memory(2 * p * p * sizeof(T), join("a p×p matrix at p = ", P_.size()));
    return P_.asDiagonal();
  }

 private:
  // With the matrices of the first `classes`.
  Sandwiches<T> sandwiches_of(Index classes, MatrixRef V, const MatrixOf<T>& K) {
    const MatrixOf<T> zero = MatrixOf<T>::Zero(V.cols(), V.cols());
    Sandwiches<T> result{zero, std::vector<MatrixOf<T>>(classes, zero), {}};
    if (K.size() > 0) result.pairs.setZero(k_, k_);
    by_blocks([&](Index first, Index count) {
      load(V, first, count);
      add_gram(solved_, solved_, result.plain);
      for (Index a = 0; a < classes; ++a) {
        scale_rows(variances_.col(a).segment(first, count), solved_, work_);
        add_gram(solved_, work_, result.classes[a]);
      }
      if (K.size() == 0) return;
      // Coordinate i adds (Σ_a P)_ii (Σ_b P)_ii times its leverage P_ii v_iᵀKv_i.
      work_.resize(count, V.cols());
      linalg::gemm<T>(1, vectors_, K, 0, work_);
      leverages_.setZero(count);
      for (Index j = 0; j < V.cols(); ++j) leverages_ += work_.col(j).cwiseProduct(solved_.col(j));
      times_P(variances_, first, count, ratios_);
      scale_rows(leverages_, ratios_, work_);
      add_gram(ratios_, work_, result.pairs);
    });
    return result;
  }

  // Blocks of coordinates whose temporaries stay in cache.
  template <class Body>
  void by_blocks(Body body) const {
    constexpr Index block = 512;
    for (Index first = 0; first < P_.size(); first += block) {
      body(first, std::min(block, P_.size() - first));
      if (first > 0 && first % (64 * block) == 0) checkpoint();
    }
  }

  void times_P(const Matrix& A, Index first, Index count, MatrixOf<T>& out) const {
    scale_rows(P_.segment(first, count), A.middleRows(first, count), out);
  }

  void load(MatrixRef V, Index first, Index count) {
    vectors_.resize(count, V.cols());
    linalg::copy<double, T>(V.middleRows(first, count), vectors_);
    scale_rows(P_.segment(first, count), vectors_, solved_);
  }

  // sum += AᵀB, which is symmetric. With few columns BLAS would only be packing.
  static void add_gram(const MatrixOf<T>& A, const MatrixOf<T>& B, MatrixOf<T>& sum) {
    if (A.cols() > 4) return linalg::gemm<T>(1, A.transpose(), B, 1, sum);
    for (Index j = 0; j < A.cols(); ++j)
      for (Index i = j; i < A.cols(); ++i)
        sum(j, i) = sum(i, j) += A.col(i).cwiseProduct(B.col(j)).sum();
  }

  // out = diag(factors)·A
  template <class Factors, class Block>
  static void scale_rows(const Factors& factors, const Block& A, MatrixOf<T>& out) {
    out.resize(A.rows(), A.cols());
    for (Index j = 0; j < A.cols(); ++j) out.col(j) = factors.cwiseProduct(A.col(j));
  }

  const Matrix& variances_;
  const Vector& traces_;
  Index k_;
  VectorOf<T> P_, leverages_;
  MatrixOf<T> ratios_, vectors_, solved_, work_;
};

// Coordinates that have the same variances.
struct Level {
  Vector variances;  // One for each class.
  double multiplicity;
};

// The distinct rows of `variances`, or none unless they are few.
std::vector<Level> few_levels(const Matrix& variances) {
  constexpr std::size_t kMostLevels = 32;
  std::vector<Level> levels;
  for (Index i = 0; i < variances.rows(); ++i) {
    const auto row = variances.row(i).transpose();
    const auto same = std::find_if(levels.begin(), levels.end(),
                                   [&](const Level& level) { return level.variances == row; });
    if (same != levels.end()) {
      ++same->multiplicity;
    } else if (levels.size() < kMostLevels) {
      levels.push_back({row, 1});
    } else {
      return {};
    }
  }
  if (4 * static_cast<Index>(levels.size()) > variances.rows()) return {};
  return levels;
}

// With few levels, as when the covariances are isotropic, factors and traces cost the same at any
// p. Only vectors need the full diagonal.
class MergedInverse final : public Inverse<Complex> {
  using Complexes = MatrixOf<Complex>;

 public:
  MergedInverse(std::vector<Level> levels, DiagonalInverse<Complex> full)
      : levels_(std::move(levels)), full_(std::move(full)), P_(levels_.size()) {}

  bool factor(const VectorOf<Complex>& w, Complex z) override {
    w_ = w, z_ = z, stale_ = true;
    for (Index i = 0; i < P_.size(); ++i) P_[i] = 1.0 / (z + levels_[i].variances.dot(w));
    return P_.allFinite();
  }

  Traces<Complex> traces(bool pairs) override {
    const Index k = w_.size();
    Traces<Complex> result{0, VectorOf<Complex>::Zero(k), {}};
    if (pairs) result.pairs.setZero(k, k);
    VectorOf<Complex> ratios(k);
    for (Index i = 0; i < P_.size(); ++i) {
      const double times = levels_[i].multiplicity;
      ratios = P_[i] * levels_[i].variances;
      result.plain += times * P_[i];
      result.classes += times * ratios;
      for (Index a = 0; pairs && a < k; ++a) result.pairs.col(a) += times * ratios[a] * ratios;
    }
    return result;
  }

  VectorOf<Complex> squared_traces() override { return full().squared_traces(); }
  Complexes apply(View<const Complex> V) override { return full().apply(V); }
  Complexes forms(MatrixRef V) override { return full().forms(V); }
  Sandwiches<Complex> sandwiches(MatrixRef V, const Complexes& K) override {
    return full().sandwiches(V, K);
  }
  bool is_compact(Index r) const override { return full_.is_compact(r); }
  Sandwiches<Complex> compact_sandwiches(MatrixRef V, const Complexes& K) override {
    return full().compact_sandwiches(V, K);
  }
  Complexes dense() override { return full().dense(); }

 private:
  Inverse<Complex>& full() {
    // It exists, as the same entries did in `factor`.
    if (std::exchange(stale_, false)) static_cast<void>(full_.factor(w_, z_));
    return full_;
  }

  std::vector<Level> levels_;
  DiagonalInverse<Complex> full_;
  VectorOf<Complex> P_, w_;
  Complex z_;
  bool stale_ = true;
};

class Diagonal final : public Structure {
 public:
  Diagonal(Matrix means, Matrix variances, Matrix basis, double round_off)
      : variances_(std::move(variances)), basis_(std::move(basis)), round_off_(round_off) {
    means_ = to_basis(std::move(means));
    traces_ = variances_.colwise().sum();
  }

  Matrix apply(Index a, MatrixRef V) const override {
    return variances_.col(a).asDiagonal() * V.eigen();
  }

  void apply_root(Index a, View<double> V) const override {
    const Vector spread = variances_.col(a).cwiseSqrt();
    V.eigen().array().colwise() *= spread.array();
  }

  Vector eigenvalues(const Vector& w) const override {
    Vector values = linalg::product(variances_, w);
    std::sort(values.data(), values.data() + values.size());
    return values;
  }

  double phase(const VectorOf<Complex>& w, Complex z) const override {
    long double sum = 0;
    for (Index i = 0; i < dimension(); ++i) {
      Complex value = z;
      for (Index a = 0; a < classes(); ++a) value += w[a] * variances_(i, a);
      sum += std::abs(std::arg(value));
    }
    return static_cast<double>(sum);
  }

  Index rank(const std::vector<bool>& chosen, bool with_means) const override {
    Vector total = Vector::Zero(dimension());
    for (Index a = 0; a < classes(); ++a) {
      if (chosen[a]) total += variances_.col(a);
    }
    const Index varying = (total.array() > 0).count();
    if (!with_means || varying == dimension()) return varying;
    // The means add what they span of the other coordinates.
    Matrix rest = Matrix::Zero(dimension() - varying, classes());
    for (Index a = 0; a < classes(); ++a) {
      const double length = means_.col(a).norm();
      for (Index i = 0, row = 0; chosen[a] && length > 0 && i < dimension(); ++i) {
        if (total[i] == 0) rest(row++, a) = means_(i, a) / length;
      }
    }
    return varying + (linalg::svd(std::move(rest)).values.array() > std::sqrt(kEpsilon)).count();
  }

  double round_off() const override { return round_off_; }
  double flops() const override { return 2 * std::pow(classes() + 4, 3) * dimension(); }

  Matrix to_basis(Matrix V) const override {
    if (basis_.size() == 0) return V;
    return linalg::product(basis_.transpose(), V);
  }

  Matrix from_basis(Matrix V) const override {
    if (basis_.size() == 0) return V;
    return linalg::product(basis_, V);
  }

 private:
  std::unique_ptr<Inverse<double>> real_inverse() const override {
    return std::make_unique<DiagonalInverse<double>>(variances_, traces_);
  }
  std::unique_ptr<Inverse<Complex>> complex_inverse() const override {
    DiagonalInverse<Complex> full(variances_, traces_);
    std::vector<Level> levels = few_levels(variances_);
    if (levels.empty()) return std::make_unique<DiagonalInverse<Complex>>(std::move(full));
    return std::make_unique<MergedInverse>(std::move(levels), std::move(full));
  }

  Matrix variances_, basis_;
  double round_off_;
};

}  // namespace

std::unique_ptr<Structure> diagonal_structure(Matrix means, Matrix variances, Matrix basis,
                                              double round_off) {
  return std::make_unique<Diagonal>(std::move(means), std::move(variances), std::move(basis),
                                    round_off);
}

}  // namespace rmtfast::theory
