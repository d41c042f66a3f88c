#include "rmtfast/moments.hpp"

#include <cmath>

#include "base/checks.hpp"
#include "data/design.hpp"
#include "data/scatter.hpp"
#include "linalg/blas.hpp"

namespace rmtfast {
namespace {

using sample::Scatter;

Mean as_mean(const char* name, const Matrix& parts, Index size) {
  require(parts.rows() == size && parts.cols() == 2, name, " must have shape (", size, ", 2)");
  require_finite(name, parts);
  return {parts.col(0), parts.col(1)};
}

Matrix as_parts(const Mean& mean) {
  Matrix parts(mean.value.size(), 2);
  parts.col(0) = mean.value, parts.col(1) = mean.remainder;
  return parts;
}

void require_like_shapes(const Scatter& held, const Scatter& batch) {
  require(batch.gram.rows() == held.gram.rows(), "X must have the ", held.gram.rows(),
          " columns of earlier batches, but has ", batch.gram.rows());
  require(batch.cross.cols() == held.cross.cols(), "Y must have the ", held.cross.cols(),
          " columns of earlier batches, but has ", batch.cross.cols());
}

// What removal can check of the rule that the rows had been added.
void require_removable(const Scatter* held, const Scatter& batch) {
  const char* rule = "rows can be removed only as they were added, but ";
  require(held && held->count >= batch.count, rule, "there are more than their class holds");
  if (held->count > batch.count) {
    require(held->weight - batch.weight > 1e-9 * held->weight, rule,
            "their weight leaves (next to) none for the rest");
    return;
  }
  const double trace = held->gram.trace() + held->cancelled;
  require(std::abs(held->weight - batch.weight) <= 1e-6 * held->weight &&
              std::abs(held->gram.trace() - batch.gram.trace()) +
                      held->weight * (held->x_mean - batch.x_mean).squaredNorm() <=
                  1e-6 * trace + 1e-20 * held->weight * held->x_mean.value.squaredNorm(),
          rule, "they differ from the last rows of their class");
}

}  // namespace

Moments::Moments(const Data& X, MatrixRef Y, const MomentsOptions& options) {
  const Index n = X.rows();
  const Vector& weights = options.sample_weight;
  require(X.cols() > 0, "X must have at least one column");
  require(Y.cols() == 0 || Y.rows() == n, "Y must have one row for each of the ", n,
          " rows of X, but has ", Y.rows());
  require_finite("Y", Y);
  // One batch may be all zeros.
  if (weights.size() != n || (weights.array() != 0).any()) require_weights(weights, n);
  if (n == 0 && options.labels.size() == 0) return;
  const sample::TrainingSet batch{X, Y.cols() ? Matrix(Y.eigen()) : Matrix(n, 0), weights, true};
  std::map<Index, Scatter> scatters;
  if (options.labels.size()) {
    scatters = sample::class_scatters(batch, options.labels);
  } else {
    scatters[0] = sample::column_scatter<double>(batch);
  }
  for (auto& [label, sums] : scatters)
    if (sums.count > 0) classes_[label] = std::make_shared<Scatter>(std::move(sums));
}

Moments::Moments(Index label, const Sums& sums) {
  const Index p = sums.gram.rows(), d = sums.cross.cols();
  require(p > 0 && sums.gram.cols() == p && sums.cross.rows() == p && sums.squares.size() == d,
          "gram, cross and squares must have shapes (p, p), (p, d) and (d,)");
  require(sums.count > 0 && sums.count < Index{1} << 60, "count must be positive, but is ",
          sums.count);
  require_positive("weight", sums.weight);
  require_finite("gram", sums.gram), require_finite("cross", sums.cross);
  require_finite("squares", sums.squares);
  require(sums.cancelled >= 0 && sums.cancelled_squares >= 0 && (sums.squares.array() >= 0).all() &&
              std::isfinite(sums.cancelled + sums.cancelled_squares) &&
              sums.gram.diagonal().minCoeff() >= -1e-9 * sums.cancelled,
          "sums of squares must be finite and not negative");
  classes_[label] = std::make_shared<Scatter>(Scatter{
      sums.count, sums.weight, as_mean("x_mean", sums.x_mean, p), as_mean("y_mean", sums.y_mean, d),
      sums.gram, sums.cross, sums.squares, sums.cancelled, sums.cancelled_squares});
}

void Moments::combine(const Moments& other, int sign) {
  auto classes = classes_;
  for (const auto& [label, batch] : other.classes_) {
    if (!classes_.empty()) require_like_shapes(*classes_.begin()->second, *batch);
    std::shared_ptr<const Scatter>& held = classes[label];
    if (sign < 0) require_removable(held.get(), *batch);
    if (!held) {
      held = batch;
    } else if (sign < 0 && held->count == batch->count) {
      classes.erase(label);
    } else {
      auto sums = std::make_shared<Scatter>(*held);
      sums->merge(*batch, sign);
      require(std::isfinite(sums->weight + sums->gram.trace() + sums->squares.sum()),
              "X, Y and sample_weight must be small enough for their sums to fit in a float64");
      require(sums->gram.diagonal().minCoeff() >= -1e-9 * sums->cancelled,
              "rows can be removed only as they were added, but they leave a negative variance");
      held = std::move(sums);
    }
  }
  classes_ = std::move(classes);
}

void Moments::merge(const Moments& other) { combine(other, 1); }
void Moments::remove(const Moments& other) { combine(other, -1); }

std::vector<Index> Moments::labels() const {
  std::vector<Index> labels;
  for (const auto& entry : classes_) labels.push_back(entry.first);
  return labels;
}

Moments::Sums Moments::of_class(Index label) const {
  require(classes_.count(label), "label must be that of a class with rows, but is ", label);
  const Scatter& s = *classes_.at(label);
  Sums sums{s.count, s.weight,  as_parts(s.x_mean), as_parts(s.y_mean), s.gram,
            s.cross, s.squares, s.cancelled,        s.cancelled_squares};
  linalg::mirror_lower(sums.gram);
  return sums;
}

std::pair<Index, Index> Moments::shape() const {
  if (classes_.empty()) return {0, 0};
  const Matrix& cross = classes_.begin()->second->cross;
  return {cross.rows(), cross.cols()};
}

Index Moments::count() const {
  Index count = 0;
  for (const auto& entry : classes_) count += entry.second->count;
  return count;
}

double Moments::weight() const {
  double weight = 0;
  for (const auto& entry : classes_) weight += entry.second->weight;
  return weight;
}

Moments Moments::relabelled(const std::map<Index, Index>& labels) const {
  Moments result;
  for (const auto& [label, sums] : classes_) {
    require(labels.count(label), "labels must give a new label for class ", label);
    Moments one;
    one.classes_[labels.at(label)] = sums;
    result.merge(one);
  }
  return result;
}

Moments Moments::pooled() const {
  std::map<Index, Index> zeros;
  for (const auto& entry : classes_) zeros[entry.first] = 0;
  return relabelled(zeros);
}

// Inside a class, its indicator is constant.
Moments Moments::with_one_hot_targets() const {
  const Index k = classes_.size();
  Moments result;
  Index place = 0;
  for (const auto& entry : classes_) {
    auto sums = std::make_shared<Scatter>(*entry.second);
    sums->y_mean = Mean::zero(k);
    sums->y_mean.value[place++] = 1;
    sums->cross.setZero(sums->gram.rows(), k);
    sums->squares.setZero(k);
    sums->cancelled_squares = 0;
    Moments one;
    one.classes_[0] = std::move(sums);
    result.merge(one);
  }
  return result;
}

}  // namespace rmtfast
