#include "solvers/softmax/continuation.hpp"

namespace rmtfast::softmax {

void Continuation::suggest(double z, MatrixRef coefficients) {
  known_[z] = problem_.features.coordinates(coefficients);
}

// The polynomial in ln z through the nearest fits. A fit that is far away, or so close to another
// that the polynomial would magnify their errors, is passed over.
Matrix Continuation::start_for(double z) const {
  constexpr Index most_nodes = 3;
  constexpr double farthest = 5, most_magnification = 8;
  if (known_.empty()) return problem_.null_fit();
  std::vector<double> near;
  for (const auto& [value, fit] : known_) near.push_back(value);
  const auto distance = [&](double value) { return std::abs(std::log(value) - std::log(z)); };
  std::stable_sort(near.begin(), near.end(),
                   [&](double a, double b) { return distance(a) < distance(b); });
  Vector nodes(1), weights = Vector::Ones(1);
  nodes[0] = std::log(near[0]);
  while (nodes.size() < std::min<Index>(most_nodes, near.size())) {
    const double next = near[nodes.size()];
    nodes.conservativeResize(nodes.size() + 1);
    nodes[nodes.size() - 1] = std::log(next);
    const Vector longer = search::lagrange_weights(nodes, std::log(z));
    if (distance(next) > farthest || !(longer.cwiseAbs().sum() <= most_magnification)) break;
    weights = longer;
  }
  Matrix start = weights[0] * known_.at(near[0]);
  for (Index j = 1; j < weights.size(); ++j) start += weights[j] * known_.at(near[j]);
  return start;
}

// A long way down is walked in stages, each solved roughly.
Report Continuation::solve(double z, Tolerance tolerance) {
  constexpr double least_stride = 10, most_stages = 30, rough = 3e-2;
  Index iterations = 0;
  std::vector<double> stages;
  if (known_.empty() || z < known_.begin()->first) {
    const double top = std::min(problem_.typical_z(),
                                known_.empty() ? HUGE_VAL : known_.begin()->first / least_stride);
    const double span = std::log(top) - std::log(z);
    const double count = std::min(most_stages, std::round(span / std::log(least_stride)));
    for (Index j = 0; j < count; ++j) {
      stages.push_back(std::exp(std::log(top) - span * j / count));
      Matrix B = start_for(stages.back());
      iterations += newton_.solve(B, stages.back(), problem_.shares, {rough}).iterations;
      known_[stages.back()] = std::move(B);
    }
  }
  Matrix B = start_for(z);
  Report report = newton_.solve(B, z, problem_.shares, tolerance);
  report.iterations += iterations;
  for (const double stage : stages) known_.erase(stage);
  known_[z] = std::move(B);
  return report;
}

}  // namespace rmtfast::softmax
