// Without a block, a held-out score moves by (x′ − x)ᵀβ₋, where x′ is the row with the block
// replaced by its prediction from the others, and β₋ is the fit without the row's fold.
#include "rmtfast/importance.hpp"

#include <algorithm>

#include "base/checks.hpp"
#include "explain/held_out_head.hpp"
#include "explain/inverse_hessian.hpp"
#include "explain/refit.hpp"

namespace rmtfast {
namespace explain {
namespace {

// Rows are scored until so many numbers are spent, but no fewer than this.
constexpr double kScoringWork = 1 << 25;
constexpr Index kLeastScoredRows = 500;
// Without a Gram matrix each column costs a solve, and a refit about this many.
constexpr Index kSolvesPerRefit = 32;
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
  large.resize(std::min<Index>(
      large.size(), InverseHessian::can_factorise(head.X, 0) ? affordable_refits(head) : 0));

  Progress progress(kRefitting, large.size() + rises.array().isNaN().count());
  const auto refitted_rise = [&](Index g) {
    const Matrix scores =
        refitted_scores(head, without_columns(head.X, bounds[g], bounds[g + 1] - bounds[g]));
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

}  // namespace rmtfast
