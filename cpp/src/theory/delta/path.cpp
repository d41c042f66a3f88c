#include "theory/delta/path.hpp"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "base/blas_threads.hpp"
#include "base/checks.hpp"
#include "base/constants.hpp"
#include "base/parallel.hpp"
#include "search/rational_interpolation.hpp"

namespace rmtfast::theory {
namespace {

constexpr double kInterpolationTolerance = 3e-10;  // A margin below the 1e-9 that is promised.
constexpr int kConfirmations = 2;
// An interpolant is tried while the number of solutions is in this range.
constexpr Index kFewestNodes = 17, kMostNodes = 120;

// Several z are solved side by side where a solution is long enough to pay for a thread, but its
// matrices are too small for BLAS to share out well. The batches do not depend on the thread count.
constexpr double kLeastTaskFlops = 2e7, kMostTaskFlops = 5e10;
constexpr Index kFirstBatch = 5, kWidestAdaptiveBatch = 4;
// An interpolant that changes less than this needs few more solutions, so batches are narrowed.
constexpr double kNearlyConverged = 1e-4;

constexpr double kTiny = 1e-300;

Matrix log_of(const Matrix& A) {
  return A.unaryExpr([](double x) { return std::log(std::max(x, kTiny)); });
}

Matrix exp_of(const Matrix& A) {
  return A.unaryExpr([](double x) { return std::exp(x); });
}

// 0, …, count − 1: the ends, then the midpoints of ever shorter intervals.
std::vector<Index> bisection_order(Index count) {
  std::vector<Index> order{count - 1};
  if (count > 1) order.push_back(0);
  std::vector<std::pair<Index, Index>> intervals{{0, count - 1}};
  for (std::size_t next = 0; next < intervals.size(); ++next) {
    const auto [low, high] = intervals[next];
    if (high - low < 2) continue;
    order.push_back((low + high) / 2);
    intervals.emplace_back(order.back(), high);
    intervals.emplace_back(low, order.back());
  }
  return order;
}

// The records at ascending z: solved at some, and estimated at the others.
class Table {
 public:
  explicit Table(const std::vector<double>& z) : z_(z), solved_(z.size(), false) {}

  const Matrix& values() const { return values_; }
  bool solved(Index i) const { return solved_[i]; }

  void store(Index i, const std::vector<Matrix>& record) {
    if (values_.size() == 0) allocate(record);
    const Vector estimate = values_.col(i);
    Index row = 0;
    for (const Matrix& field : record) {
      std::copy_n(field.data(), field.size(), &values_(row, i));
      row += field.size();
    }
    solved_[i] = true;
    miss_ = std::max(miss_, search::grouped_error(values_.col(i), estimate, groups_));
  }

  struct Change {
    double size;  // The most that an estimate moved, or that one stored since was off.
    // Of each run of unsolved z, the one whose estimate moved most. The largest move comes first.
    std::vector<Index> where;
  };

  // Estimates the unsolved records anew. There must be one.
  Change refit() {
    std::vector<Index> known, unknown;
    for (Index i = 0; i < values_.cols(); ++i) (solved_[i] ? known : unknown).push_back(i);
    Vector nodes(known.size()), points(unknown.size());
    Matrix samples(values_.rows(), nodes.size());
    for (Index j = 0; j < nodes.size(); ++j) {
      nodes[j] = z_[known[j]];
      samples.col(j) = values_.col(known[j]);
    }
    for (Index j = 0; j < points.size(); ++j) points[j] = z_[unknown[j]];
    const Matrix estimates =
        search::interpolate_rationally(nodes, std::move(samples), groups_, points);

    Change change{std::exchange(miss_, 0), {}};
    std::vector<double> moved(values_.cols());
    for (Index j = 0; j < points.size(); ++j) {
      const Index i = unknown[j];
      moved[i] = search::grouped_error(estimates.col(j), values_.col(i), groups_);
      if (std::isnan(moved[i])) moved[i] = kInfinity;
      values_.col(i) = estimates.col(j);
      change.size = std::max(change.size, moved[i]);
      if (j == 0 || solved_[i - 1]) change.where.push_back(i);
      if (moved[i] > moved[change.where.back()]) change.where.back() = i;
    }
    std::stable_sort(change.where.begin(), change.where.end(),
                     [&](Index a, Index b) { return moved[a] > moved[b]; });
    return change;
  }

 private:
  void allocate(const std::vector<Matrix>& record) {
    Index rows = 0;
    for (const Matrix& field : record) {
      groups_.insert(groups_.end(), field.cols(), field.rows());
      rows += field.size();
    }
    require_memory(3 * 8.0 * rows * z_.size(), "the table of results");
    values_.setZero(rows, z_.size());
  }

  const std::vector<double>& z_;
  std::vector<bool> solved_;
  std::vector<Index> groups_;  // The lengths of the record's columns.
  Matrix values_;
  double miss_ = kInfinity;
};

// Whether about 50 solutions, each with a new fit, cost less than solving every z.
bool worth_interpolating(double solve_flops, Index components, Index count) {
  const double solve = solve_flops + 1e6;
  const double fit = 1e7 + components * (4e4 + 300.0 * count);
  return solve > 10 * fit || count * solve > 50 * (solve + fit);
}

}  // namespace

DeltaPath::DeltaPath(const Mixture& mixture, Means means, bool exact_psi, RoundOff round_off)
    : mixture_(mixture),
      means_(means),
      exact_psi_(exact_psi),
      flops_(mixture.structure().flops()),
      round_off_(std::move(round_off)) {
  idle_solvers_.push_back(std::make_unique<DeltaSolver<double>>(mixture, means, exact_psi));
}

// ln δ is analytic in ln z. Neville's scheme gives its Hermite interpolant through the nearest
// nodes, and the plain interpolant of ln Ψ.
DeltaGuess<double> DeltaPath::guess(double log_z) const {
  constexpr std::size_t most = 12;
  std::vector<std::pair<double, const Node*>> near;  // By distance, with x = ln z_j − ln z.
  auto right = nodes_.lower_bound(log_z);
  auto left = std::make_reverse_iterator(right);
  for (std::size_t tried = 0; tried < std::min(nodes_.size(), 3 * most) && near.size() < most;
       ++tried) {
    const bool below = right == nodes_.end() ||
                       (left != nodes_.rend() && log_z - left->first < right->first - log_z);
    const auto& [position, node] = below ? *left++ : *right++;
    const double x = position - log_z;
    const auto crowds = [&](const auto& other) {
      return std::abs(other.first - x) < 0.1 * std::abs(x);
    };
    if (std::abs(x) < 6 && std::none_of(near.begin(), near.end(), crowds))
      near.emplace_back(x, &node);
  }
  if (near.empty()) return {};

  const Index count = near.size(), k = near[0].second->log_psi.rows();
  Matrix logs(k, 2 * count), psis(k * k, count);
  for (Index j = 0; j < count; ++j) {
    const auto& [x, node] = near[j];
    logs.col(2 * j) = logs.col(2 * j + 1) = node->log_delta;
    psis.col(j) = Eigen::Map<const Vector>(node->log_psi.data(), k * k);
  }
  double error = 1;
  for (Index span = 1; span < 2 * count; ++span) {
    for (Index j = 0; j + span < 2 * count; ++j) {
      const double a = near[j / 2].first, b = near[(j + span) / 2].first;
      const Vector change = a == b ? Vector(-a * near[j / 2].second->log_slope)
                                   : Vector((logs.col(j + 1) - logs.col(j)) * (a / (a - b)));
      logs.col(j) += change;
      if (j == 0) error = change.cwiseAbs().maxCoeff();
    }
    for (Index j = 0; j + span < count; ++j) {
      psis.col(j) += (psis.col(j + 1) - psis.col(j)) *
                     (near[j].first / (near[j].first - near[j + span].first));
    }
  }
  DeltaGuess<double> guess{exp_of(logs.col(0))};
  guess.error = error * guess.delta.maxCoeff() / (1 + guess.delta.maxCoeff());
  if (guess.error < 1e-2) guess.psi = exp_of(Eigen::Map<const Matrix>(psis.data(), k, k));
  return guess;
}

std::vector<DeltaSolution<double>> DeltaPath::solve_together(const std::vector<double>& z) {
  std::vector<DeltaSolution<double>> solutions(z.size());
  std::mutex lock;
  parallel_tasks(z.size(), [&](Index i) {
    std::unique_ptr<DeltaSolver<double>> solver;
    if (const std::lock_guard<std::mutex> guard(lock); !idle_solvers_.empty()) {
      solver = std::move(idle_solvers_.back());
      idle_solvers_.pop_back();
    }
    if (!solver) solver = std::make_unique<DeltaSolver<double>>(mixture_, means_, exact_psi_);
    const Index before = solver->evaluations();
    solutions[i] = solver->solve(z[i], guess(std::log(z[i])));
    const std::lock_guard<std::mutex> guard(lock);
    report_.iterations += solver->evaluations() - before;
    idle_solvers_.push_back(std::move(solver));
  });
  for (DeltaSolution<double>& solution : solutions) {
    if (solution.converged && round_off_) solution.round_off += round_off_(solution);
    add_to_report(solution, report_);
    if (!solution.converged) continue;
    const Vector log_slope = solution.slope.cwiseQuotient(solution.delta.cwiseMax(kTiny));
    nodes_[std::log(solution.z)] = {log_of(solution.delta), log_slope, log_of(solution.psi)};
  }
  return solutions;
}

DeltaSolution<double> DeltaPath::solve(double z) { return std::move(solve_together({z})[0]); }

Matrix DeltaPath::tabulate(const Vector& z, const Record& record, bool interpolate) {
  std::vector<double> grid(z.data(), z.data() + z.size());
  std::sort(grid.begin(), grid.end());
  grid.erase(std::unique(grid.begin(), grid.end()), grid.end());
  const Index count = grid.size();
  const std::vector<Index> order = bisection_order(count);

  Table table(grid);
  Progress progress("Solving the theory", count);
  const bool as_tasks = mixture_.kind() == Mixture::Kind::dense && kLeastTaskFlops <= flops_ &&
                        flops_ <= kMostTaskFlops;
  // BLAS's threads, once woken by a small call between batches, would spin beside the next one.
  std::optional<SingleThreadedBlas> between_batches;
  if (as_tasks && count > 1) between_batches.emplace();
  std::vector<Index> doubtful;  // Where two successive interpolants disagree most.
  auto unsolved = order.begin();
  Index done = 0;
  for (Index confirmed = 0; confirmed < kConfirmations && done < count;) {
    // A batch in bisection order is one level of it, whose members lie between earlier solutions.
    // The first has three levels, so that no thread waits for its slowest solution.
    const Index level = done == 0 ? kFirstBatch : done - 1;
    const Index width = !as_tasks ? 1 : doubtful.empty() ? level : kWidestAdaptiveBatch;
    std::vector<Index> batch;
    while (table.solved(*unsolved)) ++unsolved;
    const auto end = doubtful.empty() ? order.end() : doubtful.cend();
    for (auto i = doubtful.empty() ? unsolved : doubtful.cbegin(); i != end; ++i) {
      if (table.solved(*i)) continue;
      batch.push_back(*i);
      if (static_cast<Index>(batch.size()) == width) break;
    }
    std::sort(batch.begin(), batch.end());  // A small z takes more steps, so it starts first.
    std::vector<double> batch_z;
    for (const Index i : batch) batch_z.push_back(grid[i]);
    const std::vector<DeltaSolution<double>> solutions = solve_together(batch_z);
    const Index solved = batch.size();
    for (Index j = 0; j < solved; ++j) table.store(batch[j], record(solutions[j]));
    progress.advance(solved);
    done += solved;

    doubtful.clear();
    const bool sound = report_.converged && report_.warnings.empty();
    if (interpolate && sound && done >= kFewestNodes && done <= kMostNodes && done < count &&
        worth_interpolating(flops_, table.values().rows(), count)) {
      const Table::Change change = table.refit();
      confirmed = change.size <= kInterpolationTolerance ? confirmed + solved : 0;
      if (done > kFewestNodes) doubtful = change.where;
      if (change.size < kNearlyConverged && doubtful.size() > kConfirmations)
        doubtful.resize(kConfirmations);
    }
  }
  if (done < count) progress.advance(count - done);

  Matrix values(table.values().rows(), z.size());
  for (Index i = 0; i < z.size(); ++i) {
    values.col(i) =
        table.values().col(std::lower_bound(grid.begin(), grid.end(), z[i]) - grid.begin());
  }
  return values;
}

}  // namespace rmtfast::theory
