#include "theory/mixture/repeated_variances.hpp"

#include <algorithm>
#include <utility>

namespace rmtfast::theory {
namespace {

constexpr std::size_t kMostLevels = 32;

struct Level {
  Vector variances;  // One for each class.
  double multiplicity;
};

class MergedInverse final : public Inverse<Complex> {
  using Complexes = MatrixOf<Complex>;

 public:
  MergedInverse(std::vector<Level> levels, std::unique_ptr<Inverse<Complex>> full)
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
  Complexes dense() override { return full().dense(); }

 private:
  Inverse<Complex>& full() {
    // It exists, as the same entries did in `factor`.
    if (std::exchange(stale_, false)) static_cast<void>(full_->factor(w_, z_));
    return *full_;
  }

  std::vector<Level> levels_;
  std::unique_ptr<Inverse<Complex>> full_;
  VectorOf<Complex> P_, w_;
  Complex z_;
  bool stale_ = true;
};

}  // namespace

std::unique_ptr<Inverse<Complex>> merge_repeats(const Matrix& variances,
                                                std::unique_ptr<Inverse<Complex>> full) {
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
      return full;
    }
  }
  if (4 * static_cast<Index>(levels.size()) > variances.rows()) return full;
  return std::make_unique<MergedInverse>(std::move(levels), std::move(full));
}

}  // namespace rmtfast::theory
