#include "fit/centred_rows.hpp"

#include "data/design.hpp"

namespace rmtfast::sample {
namespace {

// Over independent rows, n·mean²/(mean square) is about 1 or more. Centring leaves rounding.
constexpr double kCentredOffset = 1e-4;
constexpr Index kColumnsPerLook = 64;

constexpr const char* kCentredBeforehand =
    "the columns of X were centred beforehand, and are as many as its rows or more, so each row is "
    "minus the sum of the others and held-out errors are wrong: pass fit_intercept=True";

// Sums that ratio over the columns that are not 0.
struct Offsets {
  double sum = 0;
  Index columns = 0;

  void add(Index rows, double mean, double mean_square) {
    if (mean_square == 0) return;
    sum += rows * (mean / mean_square * mean);
    ++columns;
  }
  bool centred() const { return sum < kCentredOffset * columns; }
};

bool has_zero_mean(const Data& X, const Vector& shares) {
  Offsets offsets;
  Panel<double> panel;
  for (Index first = 0; first < X.cols(); first += kColumnsPerLook) {
    const auto block =
        Design{X}.read_cols(first, std::min(kColumnsPerLook, X.cols() - first), panel).eigen();
    for (Index j = 0; j < block.cols(); ++j)
      offsets.add(X.rows(), shares.dot(block.col(j)), shares.dot(block.col(j).cwiseAbs2()));
    if (!(offsets.sum < kCentredOffset * X.cols())) return false;
    checkpoint();
  }
  return offsets.centred();
}

}  // namespace

std::vector<Warning> centring_warnings(const TrainingSet& set) {
  const Index n = set.rows();
  if (set.intercept || set.X.cols() + 1 < n) return {};
  const bool centred = has_zero_mean(set.X, Vector::Constant(n, 1.0 / n)) ||
                       (set.weights.size() && has_zero_mean(set.X, set.shares()));
  if (!centred) return {};
  return {{Warning::Code::centred_rows, kCentredBeforehand}};
}

std::vector<Warning> centring_warnings(const Scatter& sums) {
  const Vector& mean = sums.x_mean.value;
  if (mean.size() + 1 < sums.count) return {};
  Offsets offsets;
  for (Index j = 0; j < mean.size(); ++j)
    offsets.add(sums.count, mean[j], sums.gram(j, j) / sums.weight + mean[j] * mean[j]);
  if (!offsets.centred()) return {};
  return {{Warning::Code::centred_rows, kCentredBeforehand}};
}

}  // namespace rmtfast::sample
