#include "solvers/lanczos/ridge_sweep.hpp"

#include <numeric>

#include "base/checks.hpp"
#include "base/host.hpp"
#include "base/random.hpp"

namespace rmtfast::lanczos {
namespace {

constexpr Index kMostExactRows = 512;
// The noise of the held-out loss goes by rows times probes. This many leave about 0.5%.
constexpr Index kProbeValues = 400'000, kLeastProbes = 31;
// A row this many times the median in K_ii may have a slack too small for probes to resolve.
constexpr double kOutlyingRow = 20;
constexpr Index kMostOutlyingRows = 16;

// Errors of r lie in directions that hardly change the loss, and those of the probes average out.
constexpr double kToleranceOfTargets = 2e-2, kToleranceOfProbes = 4e-2;
constexpr double kToleranceOfRefits = 5e-3, kExactTolerance = 1e-8;

double tolerance_of(const Lane& lane) {
  if (lane.refit) return kToleranceOfRefits;
  return lane.kind == Lane::Kind::probe ? kToleranceOfProbes : kToleranceOfTargets;
}

std::vector<Index> outlying_rows(const Vector& squares) {
  std::vector<Index> rows(squares.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::stable_sort(rows.begin(), rows.end(),
                   [&](Index a, Index b) { return squares[a] > squares[b]; });
  const double median = squares[rows[rows.size() / 2]];
  rows.resize(kMostOutlyingRows);
  while (!rows.empty() && !(squares[rows.back()] > kOutlyingRow * median)) rows.pop_back();
  return rows;
}

}  // namespace

Estimate::Estimate(const System& system)
    : sums(Vector::Zero(system.rows())),
      squares(sums),
      exact(Vector::Constant(system.rows(), std::nan(""))) {}

void Estimate::add_probes(const Estimate& other) {
  probes += other.probes;
  sums += other.sums;
  squares += other.squares;
}

// By Jensen's inequality, s_i ≥ P_ii²/(P_ii + K_ii/z).
Slacks::Slacks(const System& system, const Estimate& estimate, double z)
    : values(estimate.exact), noise(Vector::Zero(values.size())), sum(0) {
  const System::Diagonals& diagonals = system.diagonals();
  const double m = estimate.probes;
  for (Index i = 0; i < values.size(); ++i) {
    if (!std::isnan(values[i])) {
      sum += values[i];
      continue;
    }
    const double mean = estimate.sums[i] / m, left = diagonals.projection[i];
    const double variance = std::max(0.0, estimate.squares[i] / m - mean * mean) / (m - 1);
    const double least = left > 0 ? left * left / (left + diagonals.gram[i] / z) : 0;
    values[i] = std::sqrt(std::pow(std::max(mean, least), 2) + 3 * variance);
    noise[i] = variance > 0 ? variance / (values[i] * values[i]) : 0;
    sum += mean;
  }
}

Plan::Plan(const System& system, const fit::HeldOut& rules) : outputs_(system.outputs()) {
  const Index n = system.rows();
  for (Index k = 0; !rules.folds.are_single_rows() && k < rules.folds.count(); ++k)
    refits_.push_back(system.refit_without(rules.folds[k]));
  if (n <= kMostExactRows) {
    for (Index i = 0; i < n; ++i) exact_rows_.push_back(i);
    return;
  }
  // Beside refits, probes only count the degrees of freedom.
  if (!refits()) exact_rows_ = outlying_rows(system.diagonals().gram);
  const Index others = outputs_ * (1 + refits_.size()) + exact_rows_.size();
  const Index wanted = std::max(kLeastProbes, refits() ? 0 : kProbeValues / n);
  probes_ = Block<float>::stride_for(others + wanted) - others;  // The padding costs the same.
}

Lanes Plan::lanes() const {
  Lanes lanes;
  for (Index c = 0; c < outputs_; ++c) lanes.push_back({Lane::Kind::target, c});
  for (const Refit& refit : refits_)
    for (Index c = 0; c < outputs_; ++c) lanes.push_back({Lane::Kind::target, c, &refit});
  for (const Index i : exact_rows_) lanes.push_back({Lane::Kind::unit, i});
  for (const Lane& probe : probes(0, probes_)) lanes.push_back(probe);
  return lanes;
}

Lanes Plan::probes(Index first, Index count) {
  Lanes lanes;
  for (Index k = first; k < first + count; ++k) lanes.push_back({Lane::Kind::probe, k});
  return lanes;
}

template <class T>
Block<T> right_hand_sides(const System& system, const Lanes& lanes) {
  const Index n = system.rows(), width = lanes.size();
  constexpr Index kSignsInADraw = 32;
  Block<T> B(n, width);
  std::vector<std::vector<Index>> signs(width);
  for (Index c = 0; c < width; ++c) {
    if (lanes[c].kind != Lane::Kind::probe) continue;
    Random random(0, lanes[c].index);
    for (Index i = 0; i < n; i += kSignsInADraw)
      signs[c].push_back(random.index(Index{1} << kSignsInADraw));
  }
  parallel_for(n, 1024, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      T* const row = B.row(i);
      for (Index c = 0; c < width; ++c) {
        const auto [kind, index, refit] = lanes[c];
        if (kind == Lane::Kind::probe) {
          row[c] = 2 * (signs[c][i / kSignsInADraw] >> i % kSignsInADraw & 1) - 1;
        } else {
          row[c] = kind == Lane::Kind::unit ? i == index : system.targets()(index, i);
        }
      }
    }
  });
  return B;
}
template Block<float> right_hand_sides(const System&, const Lanes&);
template Block<double> right_hand_sides(const System&, const Lanes&);

double basis_room() { return std::min(1.5e9, memory_limit() / 8); }

template <class T>
class Sweep::Runs {
 public:
  Runs(const System& system, const Lanes& lanes, bool exact) : system_(system) {
    const Index count = lanes.size();
    require_memory(4.0 * sizeof(T) * count * system.rows(),
                   join("the iterative solver's ", count, " vectors of ", system.rows(), " rows"));
    for (Index first = 0, width; first < count; first += width) {
      width = block_width<T>(system, first, count);
      const Lanes own(lanes.begin() + first, lanes.begin() + first + width);
      Refits refits;
      for (const Lane& lane : own) refits.push_back(lane.refit);
      const bool refitting = std::count(refits.begin(), refits.end(), nullptr) < width;
      double tolerance = exact ? kExactTolerance : kToleranceOfProbes;
      for (const Lane& lane : own) tolerance = std::min(tolerance, tolerance_of(lane));
      const Block<T> B = right_hand_sides<T>(system, own);
      blocks_.push_back({own, refits, refitting, B, tolerance,
                         system.run(B, refits, basis_room() * width / count, work_)});
    }
  }

  std::vector<Estimate> at(const Vector& z, Index most_steps) {
    std::vector<Estimate> estimates(z.size(), Estimate(system_));
    for (Part& part : blocks_) {
      const auto solutions = part.run.solve(z, {part.tolerance, false, kMostRounding, most_steps});
      for (Index k = 0; k < z.size(); ++k) {
        add_fits(part, solutions[k], estimates[k]);
        if (part.refitting) add_refits(part, solutions[k], z[k], estimates[k]);
      }
    }
    return estimates;
  }

  Index steps() const {
    Index most = 0;
    for (const Part& part : blocks_) most = std::max(most, part.run.steps());
    return most;
  }
  bool keeps_whole_basis() const {
    return std::all_of(blocks_.begin(), blocks_.end(),
                       [](const Part& part) { return part.run.keeps_whole_basis(); });
  }

 private:
  struct Part {
    Lanes lanes;
    Refits refits;
    bool refitting;
    Block<T> B;
    double tolerance;
    Lanczos<T> run;
  };

  // Lanes of a kind lie together, and their outputs ascend.
  void add_fits(const Part& part, const Block<T>& r, Estimate& estimate) const {
    const Lanes& lanes = part.lanes;
    Index targets = 0, probes = 0;
    for (Index c = 0; c < r.cols(); ++c) {
      const auto [kind, index, refit] = lanes[c];
      targets += kind == Lane::Kind::target && !refit;
      probes += kind == Lane::Kind::probe;
      if (kind == Lane::Kind::unit) estimate.exact[index] = r.row(index)[c];
    }
    if (targets) estimate.residuals.resize(system_.outputs(), r.rows());
    estimate.probes += probes;
    parallel_for(r.rows(), 1024, [&](Index begin, Index end) {
      const Index first = lanes[0].index;
      for (Index i = begin; i < end; ++i) {
        const T *values = r.row(i), *signs = part.B.row(i);
        for (Index c = 0; c < targets; ++c)
          estimate.residuals(first + c, i) = values[c] * system_.target_norms()[first + c];
        double sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum, squares)
        for (Index c = r.cols() - probes; c < r.cols(); ++c) {
          sum += values[c] * signs[c];
          squares += double{values[c]} * values[c];
        }
        estimate.sums[i] += sum;
        estimate.squares[i] += squares;
      }
    });
  }

  void add_refits(const Part& part, const Block<T>& r, double z, Estimate& estimate) {
    const Block<T> held = system_.held_out_residuals(r, part.B, part.refits, z, work_);
    estimate.refitted.resize(system_.outputs(), r.rows());
    for (Index c = 0; c < r.cols(); ++c) {
      const auto [kind, output, refit] = part.lanes[c];
      if (!refit) continue;
      for (const Index i : refit->fold.scored)
        estimate.refitted(output, i) = held.row(i)[c] * system_.target_norms()[output];
    }
  }

  const System& system_;
  Block<T> work_;
  std::vector<Part> blocks_;
};

Sweep::Sweep(const System& system, Lanes lanes, bool exact)
    : system_(system), lanes_(std::move(lanes)), exact_(exact) {
  if (!exact && system.suits_floats())
    floats_ = std::make_unique<Runs<float>>(system, lanes_, false);
}

Sweep::~Sweep() = default;

std::vector<Estimate> Sweep::at(const Vector& z, Index most_steps) {
  try {
    if (floats_) return floats_->at(z, most_steps);
  } catch (const OutOfReach& failure) {
    if (!failure.by_rounding) throw;
    floats_.reset();
  }
  if (!doubles_) doubles_ = std::make_unique<Runs<double>>(system_, lanes_, exact_);
  return doubles_->at(z, most_steps);
}

Index Sweep::steps() const { return floats_ ? floats_->steps() : doubles_ ? doubles_->steps() : 0; }

bool Sweep::keeps_whole_basis() const {
  return floats_ ? floats_->keeps_whole_basis() : !doubles_ || doubles_->keeps_whole_basis();
}

Vector held_out_divisors(const Estimate& estimate, const Slacks& slacks, const Vector& shares) {
  const Vector roots = shares.cwiseSqrt();
  return estimate.refitted.size() ? roots : roots.cwiseProduct(slacks.values);
}

}  // namespace rmtfast::lanczos
