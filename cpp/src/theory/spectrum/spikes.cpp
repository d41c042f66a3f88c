// Equation (21).
// With the means as the columns of M, a spike is a point of a gap at which
//
//   K(x) = diag(1 + δ_a) + √c Mᵀ Q̄(−x) M √c
//
// is singular. K increases with x, so each of its sorted eigenvalues has at most one root in a gap.
#include <algorithm>
#include <map>

#include "base/checks.hpp"
#include "linalg/lapack.hpp"
#include "search/bracketed.hpp"
#include "theory/spectrum/bulk.hpp"

namespace rmtfast::theory {
namespace {

constexpr double kSameLocation = 1e-9;

// δ has failed, and the solver's report says where.
struct Lost {};

class SpikeFinder {
 public:
  explicit SpikeFinder(AxisSolver& axis)
      : axis_(axis), structure_(axis.mixture().structure()), Q_(structure_.inverse<Complex>()) {
    const Vector shares = axis.mixture().shares();
    for (Index a = 0; a < shares.size(); ++a) {
      if (shares[a] > 0) classes_.push_back(a);
    }
    means_.resize(structure_.dimension(), size());
    for (Index i = 0; i < size(); ++i) {
      means_.col(i) = std::sqrt(shares[classes_[i]]) * structure_.means().col(classes_[i]);
    }
  }

  std::vector<Spike> run(const Bulk& bulk, double zeros) && {
    const double energy = means_.squaredNorm();
    if (energy == 0) return {};
    // ‖A + B‖² ≤ 2‖A‖² + 2‖B‖²
    const double ceiling = 2 * bulk.ceiling + 3 * energy;
    require(std::isfinite(ceiling), "means are too large: rescale them");
    try {
      for (std::size_t i = 0; i <= bulk.bands.size(); ++i) {
        const bool last = i == bulk.bands.size();
        if (!last && !bulk.bands[i].below) continue;
        known_.clear();
        if (i > 0) known_[bulk.bands[i - 1].above->x] = *bulk.bands[i - 1].above;
        const AxisPoint right = last ? at(ceiling) : *bulk.bands[i].below;
        known_[right.x] = right;
        if (i == 0) reach_down(right, zeros, std::max(bulk.floor, 1e-16 * energy));
        search(known_.begin()->second, right);
      }
    } catch (const Lost&) {
    }
    return std::move(spikes_);
  }

 private:
  Index size() const { return classes_.size(); }

  // A point of the current gap. Between known ones, x(1 + δ) is interpolated for a start.
  const AxisPoint& at(double x) {
    const auto after = known_.lower_bound(x);
    if (after != known_.end() && after->first == x) return after->second;
    VectorOf<Complex> guess;
    if (after != known_.end() && after != known_.begin()) {
      const AxisPoint &left = std::prev(after)->second, &right = after->second;
      const double share = (x - left.x) / (right.x - left.x) * (right.x / x);
      guess = (1 - share) * left.delta + share * right.delta;
    }
    const std::optional<AxisPoint> point = axis_.find(x, guess);
    if (!point) throw Lost{};
    return known_[x] = *point;
  }

  // The ascending eigenvalues of K, and its eigenvectors. Leaves Q̄ factored.
  Vector decompose(const AxisPoint& point, Matrix& K) {
    if (!Q_->factor(axis_.weights(point), -point.x)) {
      axis_.fail(point.x);
      throw Lost{};
    }
    K = Q_->forms(means_).real();
    for (Index i = 0; i < size(); ++i) K(i, i) += 1 + point.delta[classes_[i]].real();
    return linalg::symmetric_eigen(K, true);
  }
  Vector eigenvalues(const AxisPoint& point) {
    Matrix K;
    return decompose(point, K);
  }

  // Visits ever lower points of the first gap, until no spike is left below. By the inertia of a
  // bordered matrix, the means change the count by the negative 1 + δ_a less K's negative values.
  void reach_down(AxisPoint point, double zeros, double floor) {
    while (point.x > floor) {
      double count = axis_.count(point) - (eigenvalues(point).array() < 0).count();
      for (const Index a : classes_) count += point.delta[a].real() < -1;
      if (count < zeros + 1e-6) return;
      point = at(std::max(floor, point.x / 16));
    }
  }

  void search(const AxisPoint& left, const AxisPoint& right) {
    const Vector start = eigenvalues(left), end = eigenvalues(right);
    for (Index j = size() - 1; j >= 0; --j) {
      if (!(start[j] < 0 && end[j] >= 0)) continue;
      const double x = root(j, {left.x, start[j]}, {right.x, end[j]});
      const Vector after = eigenvalues(at(std::min(right.x, x * (1 + kSameLocation))));
      const Index highest = j;
      while (j > 0 && after[j - 1] >= 0) --j;
      add(at(x), j, highest - j + 1);
    }
  }

  double root(Index j, search::Point left, search::Point right) {
    const auto place = [&](double log) {
      return std::clamp(right.x * std::exp(log), left.x, right.x);
    };
    return place(search::find_root([&](double log) { return eigenvalues(at(place(log)))[j]; },
                                   {std::log(left.x / right.x), left.value}, {0, right.value},
                                   1e-14));
  }

  // For null vectors V of K with VᵀK′V = I, the eigenvectors' fixed parts are Q̄M√c·V, where
  // K′ = diag(δ′) + √c MᵀQ̄(I − Σ w′_a Σ_a)Q̄M√c.
  void add(const AxisPoint& point, Index first, Index count) {
    Matrix K;
    decompose(point, K);
    const Matrix V = K.middleCols(first, count), sources = linalg::product(means_, V);
    const Sandwiches<Complex> forms = Q_->sandwiches(sources, {});
    const VectorOf<Complex> w = axis_.weights(point);
    Matrix growth = point.x * forms.plain.real();  // x·VᵀK′V
    for (Index i = 0; i < size(); ++i) {
      const Index a = classes_[i];
      const double slope = point.slope[a].real();
      growth += slope * (w[a] / (1.0 + point.delta[a])).real() * forms.classes[a].real();
      linalg::gemm(slope, V.row(i).transpose(), V.row(i), 1, growth);
    }
    Matrix vectors =
        std::sqrt(point.x) * Q_->apply(MatrixOf<Complex>(sources.cast<Complex>())).real();
    if (!linalg::cholesky(growth)) return axis_.fail(point.x);
    linalg::trsm(linalg::Triangle::lower, growth, vectors.transpose());
    vectors = structure_.from_basis(std::move(vectors));
    for (Index i = 0; i < count; ++i) spikes_.push_back({point.x, vectors.col(i)});
  }

  AxisSolver& axis_;
  const Structure& structure_;
  std::unique_ptr<Inverse<Complex>> Q_;
  std::vector<Index> classes_;  // Those with samples.
  Matrix means_;                // M√c
  std::map<double, AxisPoint> known_;
  std::vector<Spike> spikes_;
};

}  // namespace

std::vector<Spike> find_spikes(AxisSolver& axis, const Bulk& bulk, double zeros) {
  return SpikeFinder(axis).run(bulk, zeros);
}

}  // namespace rmtfast::theory
