// Equations (S8) and (S9).
#include "solvers/softmax/check.hpp"

#include "base/random.hpp"
#include "linalg/blas.hpp"
#include "search/bracketed.hpp"
#include "solvers/softmax/link.hpp"
#include "solvers/softmax/refits.hpp"

namespace rmtfast::softmax {
namespace {

// A fold is a twentieth of the rows. Folds leave until this many rows have; or, with blocks, whose
// problems are the costly ones, until this many folds have.
constexpr Index kFolds = 20, kEnoughRows = 700, kMostFoldsOfBlocks = 4;
// A refit that stops early falls short along the very shifts that it is to measure.
constexpr double kCheckReduction = 1e-3;

// At random, as folds that kept the classes' shares would hide the shift of the intercepts. But a
// class's first rows go to a fold each, so that a small class loses one row at a time.
std::vector<IndexVector> random_folds(const Problem& problem, std::size_t most) {
  constexpr Index kStride = 7;  // Prime to the number of folds.
  Random random(0);
  std::vector<std::vector<Index>> dealt(kFolds);
  for (const auto& [label, rows] : sample::rows_by_label(problem.labels)) {
    const Index first = random.index(kFolds);
    for (Index i = 0; i < rows.size(); ++i) {
      const Index fold = i < kFolds ? (first + kStride * i) % kFolds : random.index(kFolds);
      if (!problem.given.held_out.lone[rows[i]]) dealt[fold].push_back(rows[i]);
    }
  }
  std::vector<IndexVector> folds;
  Index count = 0;
  for (std::vector<Index>& rows : dealt) {
    if (rows.empty() || count >= kEnoughRows || folds.size() == most) continue;
    std::sort(rows.begin(), rows.end());
    folds.push_back(Eigen::Map<IndexVector>(rows.data(), rows.size()));
    count += rows.size();
  }
  return folds;
}

// Some rows under the fit to all of them, with the shifts of their scores as they leave.
struct LeavingRows {
  LeavingRows(const Problem& problem, IndexVector listed, const Matrix& B, const Matrix& loo_scores)
      : rows(std::move(listed)),
        labels(problem.labels(rows)),
        weights(problem.shares(rows)),
        scores(scores_of(problem, rows, B)),
        g(scores),
        expected(loo_scores(rows, Eigen::all) - scores) {
    Vector losses(rows.size()), by_class = Vector::Zero(problem.classes);
    to_residuals<double>(problem.loss, labels.data(), weights.data(), g, losses.data(),
                         by_class.data());
  }

  // Rows that leave together move each other, by more than the blocks' own error.
  void expect_to_leave_together(const Problem& problem, const Newton& newton) {
    constexpr int kOrders = 2;
    Matrix x(problem.features.size(), rows.size());
    problem.features.gather<double>({0, rows.data()}, x);
    const Matrix alone = expected, w_over_g = g.array().sign() - g.array();
    for (int order = 0; order < kOrders; ++order) {
      // The residuals after the shift are g + w·expected = g·growth.
      const Matrix growth = 1 + w_over_g.cwiseProduct(expected).array();
      Matrix response = linalg::product(x, Matrix(weights.asDiagonal() * g.cwiseProduct(growth)));
      newton.solve_blocks(response);
      const Matrix of_all = linalg::product(x.transpose(), response);
      // Each row's own part of that, alone·growth/(1 + wκ), is replaced by `alone`.
      expected = alone.array() * (1 - growth.array()) +
                 (1 + w_over_g.cwiseProduct(alone).array()) * of_all.array();
    }
  }

  IndexVector rows, labels;
  Vector weights;
  Matrix scores, g, expected, refitted;
};

// The refits' mean loss, its excess over that of the expected shifts times c, and the standard
// error of that.
struct Gap {
  double loss, excess, noise;
};

Gap gap_at(const Problem& problem, const std::vector<LeavingRows>& folds, double factor) {
  Vector weights = Vector::Zero(problem.rows()), refitted = weights, gaps = weights;
  for (const LeavingRows& fold : folds) {
    const auto losses = [&](const Matrix& shifts) {
      return row_losses(problem.loss, fold.labels.data(), fold.scores + shifts);
    };
    weights(fold.rows) = fold.weights;
    refitted(fold.rows) = losses(fold.refitted);
    gaps(fold.rows) = refitted(fold.rows) - losses(factor * fold.expected);
  }
  weights /= weights.sum();
  const double excess = weights.dot(gaps);
  return {weights.dot(refitted), excess,
          (weights.array() * (gaps.array() - excess)).matrix().norm()};
}

// The blocks that are dropped can only stiffen the Hessian, and at most twofold. Light rows, and
// the loss's own bend along a long shift, can lengthen a shift by a few percent. Where more is
// needed, real folds should take over.
double shift_factor(const Problem& problem, const std::vector<LeavingRows>& folds) {
  constexpr double kLeast = 0.5, kGreatest = 1.05, kTolerance = 1e-4;
  const auto excess = [&](double factor) { return gap_at(problem, folds, factor).excess; };
  const search::Point low{kLeast, excess(kLeast)}, high{kGreatest, excess(kGreatest)};
  if (low.value > 0 && high.value < 0) return search::find_root(excess, low, high, kTolerance);
  return low.value < 0 ? kLeast : high.value > 0 ? kGreatest : 1;
}

// A factor that was set on these rows closes their gap, and holds only if their noise is small.
bool losses_disagree(const Gap& gap, bool has_factor) {
  constexpr double kStandardErrors = 2, kAllowedShare = 0.07, kNegligibleLoss = 1e-3;
  const double allowed = kAllowedShare * gap.loss + kNegligibleLoss;
  return !(std::abs(gap.excess) <=
           allowed + (has_factor ? -gap.noise : kStandardErrors * gap.noise));
}

}  // namespace

// All expectations come first, since a refit may replace the factors.
Check check_by_refits(const Problem& problem, Newton& newton, const Matrix& B, double z,
                      const Matrix& loo_scores) {
  const bool blocks = !newton.is_dense();
  std::vector<LeavingRows> planned, folds;
  for (IndexVector& rows : random_folds(problem, blocks ? kMostFoldsOfBlocks : kFolds)) {
    planned.emplace_back(problem, std::move(rows), B, loo_scores);
    if (blocks) planned.back().expect_to_leave_together(problem, newton);
  }
  for (LeavingRows& fold : planned) {
    Matrix without = B;
    if (!refit(problem, newton, fold.rows, without, z, kCheckReduction).converged) continue;
    fold.refitted = scores_of(problem, fold.rows, without) - fold.scores;
    folds.push_back(std::move(fold));
  }
  if (folds.empty()) return {};
  const bool has_factor = blocks && problem.is_softmax();
  const double factor = has_factor ? shift_factor(problem, folds) : 1;
  return {factor, losses_disagree(gap_at(problem, folds, factor), has_factor)};
}

}  // namespace rmtfast::softmax
