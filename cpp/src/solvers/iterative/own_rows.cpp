// The iterative solver on a fit::Problem: one chunk, and the problem's own rules for its rows.
#include "base/checks.hpp"
#include "solvers/convex/counting.hpp"
#include "solvers/iterative/chunk.hpp"
#include "solvers/iterative/convex_solver.hpp"

namespace rmtfast::iterative {
namespace {

ChunkRows rows_of(const fit::Problem& problem, const fit::HeldOut& held_out) {
  ChunkRows rows{problem.loss,
                 problem.outputs,
                 held_out.classes,
                 problem.set.Y,
                 held_out.shares,
                 held_out.loss_shares,
                 {}};
  rows.roles.setConstant(held_out.folds.count(), held_out.count(), kFitted);
  for (Index k = 0; k < held_out.folds.count(); ++k) {
    const fit::Fold fold = held_out.folds[k];
    for (const Index row : fold.left_out) rows.roles(k, row) = kLeftOut;
    for (const Index row : fold.scored) rows.roles(k, row) = kScored;
  }
  return rows;
}

class OwnPasses : public PassesOf<OwnPasses> {
 public:
  OwnPasses(const fit::Problem& problem, fit::HeldOut held_out, const Outline& outline)
      : held_out_(std::move(held_out)),
        chunk_(
            outline.packed ? Design{outline.packed->data()} : Design{problem.set.X, outline.centre},
            rows_of(problem, held_out_)) {}

  template <class T>
  Matrix sum_slopes(const Pass& pass, const Batch<T>& at, Batch<T>& gradient, Block<T>& moments) {
    in_float_ = pass.in_float;
    return chunk_.slopes(pass, at, gradient, moments, std::get<Block<T>>(curvature_),
                         std::get<Block<T>>(work_));
  }
  template <class T>
  Vector sum_products(const Batch<T>& V, Batch<T>& product) {
    return chunk_.hessian_times<T>(std::get<Block<T>>(curvature_).view(), V, product,
                                   std::get<Block<T>>(work_));
  }

  Matrix sampled_grams(const Vector& thresholds) override {
    return in_float_ ? chunk_.sampled_grams<float>(std::get<0>(curvature_).view(), thresholds)
                     : chunk_.sampled_grams<double>(std::get<1>(curvature_).view(), thresholds);
  }
  Vector curvatures(Index column) const override {
    Vector own(held_out_.count());
    const auto read = [&](auto kept) {
      for (Index i = 0; i < own.size(); ++i) own[i] = chunk_.own_curvature(i, kept(i, column));
    };
    in_float_ ? read(std::get<0>(curvature_).view()) : read(std::get<1>(curvature_).view());
    return own;
  }

  void hold_out(double, Index fold, MatrixRef fit) override {
    const IndexVector scored = held_out_.folds[fold].scored;
    const Design& X = chunk_.design();
    const Index p = X.cols();
    const Matrix own =
        multiply({X.X.select_rows(scored), X.centre}, fit.middleCols(0, p).transpose());
    scores_.resize(held_out_.count(), fit.rows());
    for (Index c = 0; c < own.cols(); ++c)
      for (Index i = 0; i < own.rows(); ++i) scores_(scored[i], c) = own(i, c) + fit(c, p);
  }

  void count(RobustFit& fit, MatrixRef whole) override {
    fit.loo_scores = std::exchange(scores_, {});
    if (!held_out_.classifies()) return;
    const Loss& loss = *chunk_.rows().loss;
    const auto shift = [&](const fit::Departure& d) {
      return convex::constant_score(loss, d.share_left()) - convex::constant_score(loss, d.share);
    };
    fit.loo_decisions = held_out_.decisions(fit.loo_scores, shift, stretch(fit.loo_scores, whole));
    fit.loo_error_rate = held_out_.error_rate(fit.loo_decisions);
  }

 private:
  // Equation (S10). A piecewise quadratic loss is like ridge, whose scores grow with their class.
  double stretch(MatrixRef held_out_scores, MatrixRef whole) const {
    const Loss& loss = *chunk_.rows().loss;
    if (!loss.is_softmax() && !(loss.is_margin() && loss.traits().kinks.empty())) return 1;
    if (held_out_.classes.count == 2 || !held_out_.has_equal_classes()) return 0;
    const Design& X = chunk_.design();
    const Matrix trained = multiply(X, whole.middleCols(0, X.cols()).transpose());
    double margin = 0;
    for (Index c = 0; c < trained.cols(); ++c) margin += held_out_.margin(c, trained.col(c));
    return held_out_.flattened_stretch(held_out_scores, margin);
  }

  fit::HeldOut held_out_;
  Chunk chunk_;
  std::tuple<Block<float>, Block<double>> curvature_, work_;
  bool in_float_ = false;  // The last pass for slopes was.
  Matrix scores_;
};

RowSummary summary_of(const fit::Problem& problem) {
  const sample::TrainingSet& set = problem.set;
  RowSummary summary;
  summary.loss = problem.loss;
  summary.fit_intercept = set.intercept;
  summary.rows = set.rows();
  summary.single_precision = set.X.single_precision();
  ColumnMoments columns = column_moments(set.X, set.weights, set.intercept);
  summary.mean = std::move(columns.mean);
  summary.variances = std::move(columns.variance);
  summary.class_shares = problem.held_out.class_shares;
  summary.target_weights = problem.held_out.shares;
  summary.entries = product_entries(set.X);
  if (covariance_pays(set.rows(), set.X.cols(), summary.entries)) {
    summary.covariance =
        column_gram<double>({set.X, summary.mean, problem.held_out.shares.cwiseSqrt()});
    linalg::mirror_lower(summary.covariance);
  }
  return summary;
}

}  // namespace

std::unique_ptr<ConvexSolver> convex_solver(const fit::Problem& problem) {
  constexpr double kCheapPass = 2e5;
  const double n = problem.rows(), p = problem.set.X.cols(), d = problem.outputs;
  require_memory((24 * n + 100 * p) * d, join("the scores and coefficients of ", d, " columns"));
  fit::HeldOut held_out = problem.refitted_folds();
  // Blocks of one score a fold are padded to this width anyway, and smaller folds lack fewer rows.
  constexpr Index kFoldsOfOneScore = 2 * Block<float>::kLine;
  if (d == 1 && held_out.folds.count() < kFoldsOfOneScore)
    held_out = problem.held_out.in_fewer_folds(kFoldsOfOneScore);
  MatrixOf<bool> lost(held_out.folds.count(), held_out.classes.count);
  for (Index k = 0; held_out.classifies() && k < lost.rows(); ++k)
    lost.row(k) = held_out.classes_lost(held_out.folds[k].left_out);
  Outline outline(summary_of(problem), problem.set.Y, lost, problem.penalty.indicator());
  outline.floats = outline.floats && problem.mixed_precision;
  outline.cheap = (product_entries(problem.set.X) + 10 * (n + p)) * d <= kCheapPass;
  outline.most_width = std::min<Index>(outline.most_width, 1e8 / n);
  outline.grouped = !problem.held_out.folds.are_single_rows();
  outline.can_choose_z = held_out.can_choose_z;
  outline.max_iterations = problem.max_iterations;
  outline.tolerance = problem.tolerance;
  if (problem.set.X.is_sparse() && !outline.has_covariance()) outline.pack(problem.set.X);
  auto passes = std::make_unique<OwnPasses>(problem, std::move(held_out), outline);
  return std::make_unique<ConvexSolver>(std::move(outline), std::move(passes));
}

}  // namespace rmtfast::iterative
