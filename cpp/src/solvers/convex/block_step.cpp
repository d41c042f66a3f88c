#include "solvers/convex/block_step.hpp"

#include <cmath>

#include "base/checks.hpp"

namespace rmtfast::convex {
namespace {

// Folds share one Q until it has this many rows, or twice as many as the first of them.
constexpr Index kSharedRows = 128;
// A pivot must exceed its rounding error by this factor.
constexpr double kResolvedPivot = 1e6;

// Where each of the ascending `rows` lies among the ascending `all`.
IndexVector places_among(const IndexVector& rows, const IndexVector& all) {
  IndexVector places(rows.size());
  for (Index k = 0; k < rows.size(); ++k)
    places[k] = std::lower_bound(all.begin(), all.end(), rows[k]) - all.begin();
  return places;
}

IndexVector united(const IndexVector& a, const IndexVector& b) {
  IndexVector both(a.size() + b.size());
  const auto end = std::set_union(a.begin(), a.end(), b.begin(), b.end(), both.begin());
  return both.head(end - both.begin());
}

struct BlockSteps {
  const Vector &slope, &curvature;
  const Leverage& leverage;
  Steps& steps;

  // (I − DQ)⁻¹g = g + S(I − SQS)⁻¹SQg with S = √D, and that matrix has 1 − h on its diagonal.
  void by_rows(const fit::Fold& fold, Matrix Q) {
    const IndexVector& rows = fold.left_out;
    const Vector root = curvature(rows).cwiseSqrt(), g = slope(rows);
    Q.diagonal() = leverage.form(rows);
    Matrix slack = -(root.asDiagonal() * Q * root.asDiagonal());
    slack.diagonal() = leverage.slack(rows);
    if (!factorise(slack, leverage.slack_error(rows))) return give_up(fold);
    Vector response = root.cwiseProduct(linalg::product(Q, g));
    linalg::cholesky_solve(slack, response);
    record(fold, linalg::product(Q, Vector(g + root.cwiseProduct(response))));
  }

  // For Q = FᵀF with more rows than its rank, the shift is Fᵀ(I − FDFᵀ)⁻¹Fg.
  void by_columns(const fit::Fold& fold, const Matrix& F) {
    const IndexVector& rows = fold.left_out;
    const Matrix weighted = F * curvature(rows).cwiseSqrt().asDiagonal();
    Matrix slack = Matrix::Identity(F.rows(), F.rows());
    linalg::syrk(-1, weighted, 1, slack);
    if (!factorise(slack, Vector::Constant(F.rows(), leverage.slack_error(rows).maxCoeff())))
      return give_up(fold);
    Vector step = linalg::product(F, Vector(slope(rows)));
    linalg::cholesky_solve(slack, step);
    record(fold, linalg::product(F.transpose(), step));
  }

  static bool factorise(Matrix& slack, const Vector& error) {
    return linalg::cholesky(slack) &&
           (slack.diagonal().array().square() > kResolvedPivot * error.array()).all();
  }

  void record(const fit::Fold& fold, const Vector& shift) {
    const double energy = std::fabs(shift.dot(slope(fold.left_out)));
    const IndexVector places = places_among(fold.scored, fold.left_out);
    for (Index k = 0; k < places.size(); ++k) {
      steps.shift[fold.scored[k]] = shift[places[k]];
      steps.energy[fold.scored[k]] = energy;
    }
  }

  void give_up(const fit::Fold& fold) {
    for (const Index row : fold.scored) steps.unresolved[row] = true;
  }
};

}  // namespace

void take_block_steps(Side& side, const std::vector<fit::Fold>& folds, const Vector& slope,
                      const Vector& curvature, const Leverage& leverage, Steps& steps) {
  BlockSteps take{slope, curvature, leverage, steps};
  for (auto next = folds.begin(); next != folds.end(); checkpoint()) {
    IndexVector rows = next->left_out;
    // The n×n side never gets here, as its size exceeds n.
    if (rows.size() > side.size()) {
      take.by_columns(*next++, side.whitened_rows(rows));
      continue;
    }
    const Index most = std::max(kSharedRows, 2 * rows.size());
    auto end = next + 1;
    for (; end != folds.end(); ++end) {
      IndexVector more = united(rows, end->left_out);
      if (more.size() > most) break;
      rows = std::move(more);
    }
    require_memory(24.0 * rows.size() * rows.size(), join("a fold of ", rows.size(), " rows"));
    const Matrix Q = side.cross_forms(rows);
    for (; next != end; ++next) {
      const IndexVector places = places_among(next->left_out, rows);
      take.by_rows(*next, Q(places, places));
    }
  }
}

}  // namespace rmtfast::convex
