#include "explain/held_out_head.hpp"

#include <algorithm>
#include <numeric>

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "base/random.hpp"
#include "data/training_set.hpp"
#include "fit/held_out.hpp"
#include "fit/scores.hpp"
#include "rmtfast/head.hpp"

namespace rmtfast::explain {
namespace {

// Relative to the mean, so that the dual may divide by it.
constexpr double kLeastCurvature = 1e-8;
// A squared slope this far below the mean may be rounding, and tells nothing of the leverage.
constexpr double kNegligibleSlope = 1e-9;
constexpr Index kLeastFoldsDrawn = 10, kMostFoldTasks = 64;

void require_fitted(const FittedHead& head) {
  const Index n = head.X.rows(), d = head.coef.cols();
  require_positive("z", head.z);
  require_weights(head.sample_weight, n);
  require(head.groups.size() == 0 || head.groups.size() == n,
          "groups must be empty or have a label for each of the ", n, " rows of X");
  for (const Matrix* values : {&head.Y, &head.loo_scores})
    require(values->rows() == n && values->cols() == d, "Y and loo_scores must have shape (", n,
            ", ", d, "), but one has shape (", values->rows(), ", ", values->cols(), ")");
}

}  // namespace

HeldOutHead::HeldOutHead(const FittedHead& head)
    : head_(head), loss_(head.loss ? head.loss : squared_loss()) {
  require_fitted(head);
  const Index n = head.X.rows(), d = head.coef.cols();
  shares = head.sample_weight.size() ? head.sample_weight : Vector::Ones(n);
  shares /= shares.sum();
  Matrix scores = predict(head.X, head.coef, head.intercept), slopes(n, d), second(n, d);
  Matrix shift = head.loo_scores - scores;
  if (loss_->is_softmax()) {
    // The Hessian in the scores is diag(π) − ππᵀ, of rank d − 1.
    second = fit::to_log_softmax(scores);
    slopes = second - head.Y;
    shift.colwise() -= Vector(second.cwiseProduct(shift).rowwise().sum());
    curvature = (second.array() * (1 - second.array())).rowwise().sum() / (d - 1.0);
  } else {
    loss_->evaluate(n * d, head.Y.data(), scores.data(), nullptr, slopes.data(), second.data());
    curvature = second.rowwise().mean();
  }
  const Vector scale = shares / (2 * head.z);
  carried_slopes = scale.asDiagonal() * (slopes + second.cwiseProduct(shift));
  for (Index i = 0; i < n; ++i)
    if (shares[i] == 0) carried_slopes.row(i).setZero(), slopes.row(i).setZero(), curvature[i] = 0;
  curvature.array() *= scale.array();
  curvature = curvature.cwiseMax(kLeastCurvature * std::max(curvature.mean(), 1e-290));
  along_ = scale.cwiseProduct(slopes.cwiseProduct(carried_slopes).rowwise().sum());
  squares_ = carried_slopes.rowwise().squaredNorm();
  negligible_ = std::max(kNegligibleSlope * squares_.mean(), 1e-300);
  pooled_slack_ = (along_.sum() + negligible_) / (squares_.sum() + negligible_);
  Index heaviest;  // A row of no weight may have no class.
  shares.maxCoeff(&heaviest);
  if (loss_->is_softmax() || loss_->is_margin())
    largest_loss_ = fit::kLargestRowLoss * losses(heaviest, Matrix::Zero(1, d))[0];
}

ScoredRows HeldOutHead::draw(Index most, std::uint64_t seed) const {
  const Index n = shares.size();
  Random random(seed);
  const auto shuffle = [&](IndexVector& values) {
    for (Index i = values.size(); n > most && i > 1; --i)
      std::swap(values[i - 1], values[random.index(i)]);
  };
  std::vector<IndexVector> groups;
  if (head_.groups.size())
    for (auto& [label, rows] : sample::rows_by_label(head_.groups))
      groups.push_back(std::move(rows));
  IndexVector order(groups.empty() ? n : static_cast<Index>(groups.size()));
  std::iota(order.begin(), order.end(), 0);
  shuffle(order);

  const Index longest = n > most ? most / std::min(kLeastFoldsDrawn, order.size()) : n;
  std::vector<Index> rows, starts{0};
  for (Index k = 0; k < order.size() && starts.back() < most; ++k) {
    IndexVector fold = groups.empty() ? IndexVector(order.segment(k, 1)) : groups[order[k]];
    shuffle(fold);
    Index taken = 0;
    for (const Index row : fold)
      if (shares[row] > 0 && taken < longest) rows.push_back(row), ++taken;
    if (taken) starts.push_back(starts.back() + taken);
  }
  return {Eigen::Map<const IndexVector>(rows.data(), rows.size()), starts};
}

// A fold's slopes are (I − H)c, for its block H of the hat matrix. Scores from refits without other
// rows too do not obey that row by row.
double HeldOutHead::slack(const IndexVector& fold) const {
  const double own = (along_(fold).sum() + negligible_) / (squares_(fold).sum() + negligible_);
  return std::clamp(head_.refitted || !(own > 0) ? pooled_slack_ : own, 1e-12, 1.0);
}

Vector HeldOutHead::losses(Index i, const Matrix& scores) const {
  Matrix values = scores;
  if (loss_->is_softmax()) {
    fit::to_log_softmax(values);
    values.array().rowwise() *= -head_.Y.row(i).array();
  } else {
    const Matrix y = head_.Y.row(i).replicate(scores.rows(), 1);
    loss_->evaluate(y.size(), y.data(), scores.data(), values.data(), nullptr, nullptr);
  }
  return values.rowwise().sum().cwiseMin(largest_loss_);
}

double HeldOutHead::mean_loss(const Matrix& scores) const {
  double sum = 0;
  for (Index i = 0; i < shares.size(); ++i)
    if (shares[i] > 0) sum += shares[i] * losses(i, scores.row(i))[0];
  return sum;
}

Vector HeldOutHead::rises(const ScoredRows& scored, Index count,
                          const std::function<void(Index, Index, const Sink&)>& changes) const {
  const Index folds = scored.starts.size() - 1, tasks = std::min(folds, kMostFoldTasks);
  Matrix sums = Matrix::Zero(count, tasks);
  Progress progress("Scoring rows without each column", tasks);
  const auto run = [&](Index task) {
    Matrix scores(count + 1, head_.coef.cols());  // The last are unchanged.
    const Sink add = [&](Index place, const Matrix& change) {
      const Index i = scored.rows[place];
      scores.rowwise() = head_.loo_scores.row(i);
      scores.topRows(count) += change;
      const Vector values = losses(i, scores);
      sums.col(task).array() += shares[i] * (values.head(count).array() - values[count]);
    };
    for (Index k = task * folds / tasks; k < (task + 1) * folds / tasks; ++k)
      changes(scored.starts[k], scored.starts[k + 1] - scored.starts[k], add);
  };
  parallel_tasks(tasks, run, &progress);
  return sums.rowwise().sum() / shares(scored.rows).sum();
}

}  // namespace rmtfast::explain
