// Both forms move a held-out score by (x′ − x)ᵀβ₋, where x′ is the row with a block replaced by its
// prediction from the others, and β₋ is the fit without the row's fold.
#include "rmtfast/importance.hpp"

#include <algorithm>

#include "base/checks.hpp"
#include "explain/held_out_head.hpp"
#include "explain/inverse_hessian.hpp"
#include "explain/refit.hpp"
#include "layer/activate.hpp"

namespace rmtfast {
namespace explain {
namespace {

// Rows are scored until so many numbers are spent, but no fewer than this.
constexpr double kScoringWork = 1 << 25;
constexpr Index kLeastScoredRows = 500, kMostLayerRows = 4000;
// Without a Gram matrix each column costs a solve, and a refit about this many.
constexpr Index kSolvesPerRefit = 32;
// Blocks are refitted while their step raises the loss by this share, and this work is not spent.
constexpr double kLargeRise = 0.02, kRefitWork = 3e7;
constexpr double kLeastRefits = 2, kMostRefits = 8;
// The ridge of an input's regression on the others, beyond inputs/rows, for unit variances.
constexpr double kInputPenalty = 0.01;

Index count_blocks(const IndexVector& bounds, Index columns) {
  const Index count = bounds.size() - 1;
  require(count > 0 && bounds[0] == 0 && bounds[count] == columns &&
              (bounds.tail(count).array() > bounds.head(count).array()).all(),
          "bounds must ascend from 0 to the ", columns, " columns");
  return count;
}

Index scored_rows(double work_per_row) {
  return std::max(kLeastScoredRows, static_cast<Index>(kScoringWork / work_per_row));
}

// With Q_gg = LLᵀ and t_i = L⁻¹(Qx_i)_g, the fit without block g moves the held-out score of row i
// by −t_iᵀL⁻¹β₋_g/(1 − h′), where the leverage falls from h to h′ = h − D‖t_i‖². A block that
// rounding forbids gets NaN.
void step_without(const FittedHead& head, const HeldOutHead& held_out, const IndexVector& bounds,
                  const std::vector<Index>& blocks, std::uint64_t seed, Vector& rises) {
  const Index count = blocks.size(), d = head.coef.cols();
  std::vector<Index> starts{0};
  for (const Index g : blocks) starts.push_back(starts.back() + bounds[g + 1] - bounds[g]);
  const Index width = starts.back();
  const ScoredRows scored = held_out.draw(scored_rows(1.0 * (width + 16) * (d + 1)), seed);
  require_memory(8.0 * width * scored.rows.size(), join("the importance of ", width, " columns"));

  Matrix T(width, scored.rows.size()), coef(width, d);
  const InverseHessian Q(head.X, held_out.curvature, width);
  Index next = 0;
  for_each_block(Q, bounds, blocks, scored.rows, [&](Index g, View<double> U, Matrix& L) {
    auto own = coef.middleRows(starts[next], U.cols());
    own = head.coef.middleRows(bounds[g], U.cols());
    if (whiten(U, L)) {
      linalg::trsm(linalg::Triangle::lower, L, own);
    } else {
      own.setConstant(std::nan(""));
    }
    T.middleRows(starts[next++], U.cols()) = U.eigen().transpose();
  });

  const Vector found = held_out.rises(scored, count, [&](Index first, Index size, auto& sink) {
    const IndexVector fold = scored.rows.segment(first, size);
    const Matrix slopes = held_out.carried_slopes(fold, Eigen::all);
    Matrix moved = T.middleCols(first, size).lazyProduct(slopes), changes(count, d);
    const double slack = held_out.slack(fold);
    const double regained = held_out.curvature(fold).mean() / (slopes.squaredNorm() + 1e-300);
    for (Index k = 0; k < count; ++k) {
      auto own = moved.middleRows(starts[k], starts[k + 1] - starts[k]);
      const double slack_without = std::min(1.0, slack + regained * own.squaredNorm());
      own = (own + coef.middleRows(starts[k], own.rows())) / slack_without;
    }
    for (Index place = first; place < first + size; ++place) {
      changes.setZero();
      for (Index c = 0; c < d; ++c)
        for (Index k = 0; k < count; ++k)
          for (Index j = starts[k]; j < starts[k + 1]; ++j)
            changes(k, c) -= T(j, place) * moved(j, c);
      sink(place, changes);
    }
  });
  for (Index k = 0; k < count; ++k)
    rises[blocks[k]] = std::isnan(coef(starts[k], 0)) ? std::nan("") : found[k];
}

Index affordable_refits(const FittedHead& head) {
  if (!InverseHessian::can_factorise(head.X, 0)) return 0;
  const double order = 16 + std::min(head.X.rows(), head.X.cols());
  const double work = std::max(head.X.rows(), head.X.cols()) * order * order * head.coef.cols();
  return static_cast<Index>(std::clamp(kRefitWork / work, kLeastRefits, kMostRefits));
}

// What the other blocks do not predict of each block of S. One that has most of the columns is
// only centred.
Matrix unpredicted(const Matrix& S, const IndexVector& bounds) {
  const Index m = S.rows(), q = S.cols();
  Matrix R = S.rowwise() - S.colwise().mean();
  const Vector spread = (R.colwise().norm() / std::sqrt(m)).cwiseMax(1e-150);
  const Matrix standard = R * spread.cwiseInverse().asDiagonal();
  std::vector<Index> blocks;
  for (Index g = 0; g + 1 < bounds.size(); ++g)
    if (2 * (bounds[g + 1] - bounds[g]) <= q) blocks.push_back(g);
  const InverseHessian Q(standard, Vector::Constant(m, 1 / (kInputPenalty * m + q)), q);
  const IndexVector all = IndexVector::LinSpaced(m, 0, m - 1);
  for_each_block(Q, bounds, blocks, all, [&](Index g, View<double> U, Matrix& L) {
    if (!whiten(U, L)) return;
    linalg::trsm(linalg::Triangle::upper, L.transpose(), U.transpose());
    R.middleCols(bounds[g], U.cols()) =
        U.eigen() * spread.segment(bounds[g], U.cols()).asDiagonal();
  });
  return R;
}

}  // namespace
}  // namespace explain

Vector importances(const FittedHead& head, const IndexVector& bounds, std::uint64_t seed) {
  using namespace explain;
  const Index p = head.X.cols(), count = count_blocks(bounds, p);
  const HeldOutHead held_out(head);
  const Index widest = InverseHessian::can_factorise(head.X, 0) ? p / 2 : kSolvesPerRefit;
  std::vector<Index> stepped;
  for (Index g = 0; g < count; ++g)
    if (bounds[g + 1] - bounds[g] <= std::min(widest, head.X.rows())) stepped.push_back(g);
  Vector rises = Vector::Constant(count, std::nan(""));
  if (!stepped.empty()) step_without(head, held_out, bounds, stepped, seed, rises);

  const double loss = held_out.mean_loss(head.loo_scores);
  std::vector<Index> large;
  for (Index g = 0; head.loss && g < count; ++g)
    if (rises[g] > kLargeRise * loss) large.push_back(g);
  std::sort(large.begin(), large.end(), [&](Index a, Index b) { return rises[a] > rises[b]; });
  large.resize(std::min<Index>(large.size(), affordable_refits(head)));

  Progress progress("Refitting without a column", large.size() + rises.array().isNaN().count());
  const auto refitted_rise = [&](Index g) {
    const Matrix scores = refitted_scores(head, bounds[g], bounds[g + 1] - bounds[g]);
    progress.advance();
    return held_out.mean_loss(scores) - loss;
  };
  Vector found(large.size());
  double shrinkage = 0;
  for (Index k = 0; k < found.size(); ++k) {
    found[k] = refitted_rise(large[k]);
    shrinkage += std::clamp(found[k] / rises[large[k]], 0.0, 1.0) / found.size();
  }
  // The other steps are taken to overstate as much as these did on average.
  if (found.size()) rises *= shrinkage;
  for (Index k = 0; k < found.size(); ++k) rises[large[k]] = found[k];
  for (Index g = 0; g < count; ++g)
    if (std::isnan(rises[g])) rises[g] = refitted_rise(g);
  return rises;
}

Vector importances(const FittedHead& head, const Layer& layer, const Data& inputs,
                   const IndexVector& bounds, std::uint64_t seed) {
  using namespace explain;
  const Index p = layer.features(), count = count_blocks(bounds, inputs.cols());
  require(inputs.rows() == head.X.rows() && inputs.cols() == layer.inputs() && head.X.cols() == p,
          "X must hold the layer's features of the inputs");
  const HeldOutHead held_out(head);
  const ScoredRows scored =
      held_out.draw(std::min(kMostLayerRows, scored_rows(1.0 * p * (count + 1))), seed);
  const Matrix S = inputs.select_rows(scored.rows).to_matrix();
  const Matrix R = unpredicted(S, bounds).transpose();
  const Matrix V = InverseHessian(head.X, held_out.curvature, p).of_rows(scored.rows);
  const Matrix& W = layer.weights();
  const Matrix arguments = linalg::product(W, S.transpose()).colwise() + layer.bias();

  return held_out.rises(scored, count, [&](Index first, Index size, auto& sink) {
    const Matrix slopes = held_out.carried_slopes(scored.rows.segment(first, size), Eigen::all);
    Matrix coef = head.coef, scores(count + 1, coef.cols());
    linalg::gemm(1, V.middleCols(first, size), slopes, 1, coef);
    Vector units(p);
    for (Index place = first; place < first + size; ++place) {
      for (Index g = 0; g <= count; ++g) {  // The last is the row as it is.
        units = arguments.col(place);
        for (Index j = bounds[g]; g < count && j < bounds[g + 1]; ++j)
          units -= R(j, place) * W.col(j);
        require(activate(layer.activation(), units.data(), p), "inputs must be finite");
        scores.row(g) = units.transpose().lazyProduct(coef);
      }
      sink(place, scores.topRows(count).rowwise() - scores.row(count));
    }
  });
}

}  // namespace rmtfast
