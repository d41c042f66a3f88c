#include "theory/delta/path.hpp"

#include <algorithm>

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
    last_miss_ = search::grouped_error(values_.col(i), estimate, groups_);
  }

  struct Change {
    double size;  // The most that an estimate moved, or that the last one stored was off.
    Index where;  // The unsolved z whose estimate moved most.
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

    Change change{-1, 0};
    for (Index j = 0; j < points.size(); ++j) {
      const double moved =
          search::grouped_error(estimates.col(j), values_.col(unknown[j]), groups_);
      if (moved > change.size) change = {moved, unknown[j]};
      values_.col(unknown[j]) = estimates.col(j);
    }
    change.size = std::max(change.size, last_miss_);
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
  double last_miss_ = kInfinity;
};

// Whether about 50 solutions, each with a new fit, cost less than solving every z.
bool worth_interpolating(double solve_flops, Index components, Index count) {
  const double solve = solve_flops + 1e6;
  const double fit = 1e7 + components * (4e4 + 300.0 * count);
  return solve > 10 * fit || count * solve > 50 * (solve + fit);
}

}  // namespace

DeltaPath::DeltaPath(const Mixture& mixture, Means means, bool exact_psi, RoundOff round_off)
    : solver_(mixture, means, exact_psi),
      flops_(mixture.structure().flops()),
      round_off_(std::move(round_off)) {}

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

DeltaSolution<double> DeltaPath::solve(double z) {
  const double log_z = std::log(z);
  DeltaSolution<double> solution = solver_.solve(z, guess(log_z));
  if (solution.converged && round_off_) solution.round_off += round_off_(solution);
  add_to_report(solution, report_);
  report_.iterations = solver_.evaluations();
  if (solution.converged) {
    const Vector log_slope = solution.slope.cwiseQuotient(solution.delta.cwiseMax(kTiny));
    nodes_[log_z] = {log_of(solution.delta), log_slope, log_of(solution.psi)};
  }
  return solution;
}

Matrix DeltaPath::tabulate(const Vector& z, const Record& record, bool interpolate) {
  std::vector<double> grid(z.data(), z.data() + z.size());
  std::sort(grid.begin(), grid.end());
  grid.erase(std::unique(grid.begin(), grid.end()), grid.end());
  const Index count = grid.size();
  const std::vector<Index> order = bisection_order(count);

  Table table(grid);
  Progress progress("theory", count);
  auto in_order = order.begin();
  Index next = *in_order, done = 0;
  for (int confirmed = 0; confirmed < kConfirmations;) {
    table.store(next, record(solve(grid[next])));
    progress.advance();
    if (++done == count) break;
    while (table.solved(*in_order)) ++in_order;
    next = *in_order;
    const bool sound = report_.converged && report_.warnings.empty();
    if (interpolate && sound && done >= kFewestNodes && done <= kMostNodes &&
        worth_interpolating(flops_, table.values().rows(), count)) {
      // The next solution goes where two successive interpolants disagree most.
      const Table::Change change = table.refit();
      confirmed = change.size <= kInterpolationTolerance ? confirmed + 1 : 0;
      if (done > kFewestNodes) next = change.where;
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
