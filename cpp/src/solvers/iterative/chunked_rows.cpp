// The iterative solver on rows that lie elsewhere. An answer to a pass has a row for each score:
//
//   slopes         the gradient (p + 1), the totals, and the moments (p) if they were asked for
//   hessian_times  the product (p + 1), and the score's part of ⟨V, HV⟩
#include "base/checks.hpp"
#include "base/report.hpp"
#include "fit/path.hpp"
#include "solvers/convex/counting.hpp"
#include "solvers/iterative/chunk.hpp"
#include "solvers/iterative/convex_solver.hpp"

namespace rmtfast {
namespace iterative {
namespace {

Index slopes_width(const Pass& pass, Index p) {
  return p + 1 + kTotals + (pass.moments == Pass::Moments::none ? 0 : p);
}

// Of each fold: the classes that have no row outside it.
MatrixOf<bool> lost_classes(const Matrix& fold_shares) {
  MatrixOf<bool> lost(kChunkFolds, fold_shares.cols());
  for (Index c = 0; c < lost.cols(); ++c) {
    const auto present = fold_shares.col(c).array() > 0;
    lost.col(c) = present.cast<Index>() == present.count();
  }
  return lost;
}

Index outputs_of(const Loss& loss, Index classes) {
  return classes ? classes - (classes == 2 && !loss.is_softmax()) : 1;
}

// As fit::HeldOut has it: whether two classes have rows that are not lone.
bool has_choice(const MatrixOf<bool>& lost) {
  return lost.cols() == 0 || lost.cols() - lost.colwise().any().count() > 1;
}

void require_classes(const Matrix& fold_shares, const Loss& loss) {
  const Index k = fold_shares.cols();
  require(k != 1, "labels must hold at least two classes of positive weight");
  require(k > 0 || !(loss.is_softmax() || loss.is_margin()), "the ", loss.traits().name,
          " loss needs classes");
  require(k == 0 || fold_shares.rows() == kChunkFolds, "fold_shares must have ", kChunkFolds,
          " rows, but has ", fold_shares.rows());
}

template <class T>
Matrix answer_slopes(const Chunk& chunk, const Pass& pass, MatrixRef fits, MatrixOf<T>& kept) {
  const Index p = fits.cols() - 1;
  Batch<T> at, gradient;
  Block<T> moments, curvature, work;
  at.load(fits);
  Matrix answer(fits.rows(), slopes_width(pass, p));
  answer.middleCols(p + 1, kTotals) = chunk.slopes(pass, at, gradient, moments, curvature, work);
  gradient.store(answer);
  if (moments.size())
    answer.rightCols(p) = moments.view().eigen().transpose().template cast<double>();
  kept = large_matrix<T>(curvature.stride(), curvature.rows());
  std::copy_n(curvature.data(), curvature.size(), kept.data());
  return answer;
}

template <class T>
Matrix answer_products(const Chunk& chunk, const MatrixOf<T>& curvature, MatrixRef directions) {
  require(curvature.cols() == chunk.rows().count() &&
              curvature.rows() == Block<T>::stride_for(directions.rows()),
          "curvature must come from this chunk's slopes at as many fits as there are directions");
  Batch<T> V, product;
  Block<T> work;
  V.load(directions);
  Matrix answer(directions.rows(), directions.cols() + 1);
  answer.rightCols(1) =
      chunk.hessian_times<T>(View<const T>(curvature).transpose(), V, product, work);
  product.store(answer);
  return answer;
}

class SuppliedPasses : public PassesOf<SuppliedPasses> {
 public:
  SuppliedPasses(RowPasses& supplied, const Vector& centre)
      : supplied_(supplied), centre_(centre) {}

  template <class T>
  Matrix sum_slopes(const Pass& pass, const Batch<T>& at, Batch<T>& gradient, Block<T>& moments) {
    const Index p = centre_.size();
    const Matrix answer = supplied_.slopes(pass, stored(at));
    load(answer, at.coef.cols(), slopes_width(pass, p), gradient);
    if (pass.moments != Pass::Moments::none)
      moments = Block<T>(MatrixRef(answer.rightCols(p)).transpose());
    return answer.middleCols(p + 1, kTotals);
  }
  template <class T>
  Vector sum_products(const Batch<T>& V, Batch<T>& product) {
    const Matrix answer = supplied_.hessian_times(stored(V));
    load(answer, V.coef.cols(), centre_.size() + 2, product);
    return answer.rightCols(1);
  }

  Matrix sampled_grams(const Vector& thresholds) override {
    Matrix grams = supplied_.sampled_grams(thresholds);
    require_shape(grams, centre_.size() + 1, thresholds.size() * (centre_.size() + 1));
    return grams;
  }

  void hold_out(double z, Index fold, MatrixRef fit) override {
    supplied_.hold_out(z, fold, uncentred(fit, centre_));
  }
  void count(RobustFit&, MatrixRef) override {}

 private:
  template <class T>
  Matrix stored(const Batch<T>& batch) const {
    Matrix fits(batch.coef.cols(), centre_.size() + 1);
    batch.store(fits);
    return fits;
  }
  static void require_shape(const Matrix& answer, Index rows, Index cols) {
    require(answer.rows() == rows && answer.cols() == cols, "a pass must give a sum of shape (",
            rows, ", ", cols, "), but gave (", answer.rows(), ", ", answer.cols(), ")");
  }
  template <class T>
  void load(const Matrix& answer, Index rows, Index cols, Batch<T>& batch) const {
    require_shape(answer, rows, cols);
    batch.load(answer.leftCols(centre_.size() + 1));
    checkpoint();
  }

  RowPasses& supplied_;
  Vector centre_;
};

// A round trip costs as much for a wide batch as for a narrow one. So small chunks get wider ones.
Outline outline_of(const RowSummary& summary, Index max_iterations) {
  constexpr Index kWidth = 256, kScoresOfAChunk = 1 << 24, kCoefficients = 1 << 18;
  const Index p = summary.mean.size();
  fit::require_fittable(summary.loss);
  require_classes(summary.fold_shares, *summary.loss);
  require(max_iterations > 0, "max_iterations must be at least 1, but is ", max_iterations);
  require(summary.rows >= kChunkFolds, "X must have at least ", kChunkFolds,
          " rows of positive weight, one for each fold, but has ", summary.rows);
  require(summary.variances.size() == p &&
              summary.class_shares.size() == summary.fold_shares.cols() &&
              (summary.covariance.size() == 0 ||
               (summary.covariance.rows() == p && summary.covariance.cols() == p)) &&
              summary.targets.size() == summary.target_weights.size() &&
              (summary.targets.size() > 0) != (summary.class_shares.size() > 0),
          "the parts of the summary must agree in their shapes");
  require(!summary.loss->is_for_counts() || !summary.fit_intercept || summary.targets.sum() > 0,
          "y must hold a positive count of positive weight, but holds only 0");
  const MatrixOf<bool> lost = lost_classes(summary.fold_shares);
  Outline outline(summary, summary.targets, lost, Vector::Ones(p));
  const Index chunk_rows = summary.rows / std::max<Index>(1, summary.chunks) + 1;
  outline.most_width =
      std::max(kWidth, std::min(kScoresOfAChunk / chunk_rows, kCoefficients / (p + 1)));
  outline.can_choose_z = has_choice(lost);
  outline.max_iterations = max_iterations;
  return outline;
}

}  // namespace
}  // namespace iterative

// Equation (C1).
Matrix fold_shifts(const Loss& loss, const Matrix& fold_shares) {
  iterative::require_classes(fold_shares, loss);
  const Index k = fold_shares.cols(), d = k ? iterative::outputs_of(loss, k) : 0;
  const MatrixOf<bool> lost = iterative::lost_classes(fold_shares);
  const Vector gone = fold_shares.rowwise().sum();
  Matrix shifts = Matrix::Zero(kChunkFolds, d);
  for (Index c = k - d; c < k; ++c) {
    const double share = fold_shares.col(c).sum(), whole = convex::constant_score(loss, share);
    for (Index fold = 0; fold < kChunkFolds; ++fold) {
      if (lost(fold, c) || k - lost.row(fold).count() < 2) continue;
      const double left = (share - fold_shares(fold, c)) / (1 - gone[fold]);
      const double moved = convex::constant_score(loss, left) - whole;
      if (std::isfinite(moved)) shifts(fold, c - (k - d)) = moved;
    }
  }
  return shifts;
}

struct RowChunk::State : iterative::Chunk {
  using Chunk::Chunk;

  void require_fits(MatrixRef fits) const {
    require(
        fits.cols() == design().cols() + 1 && fits.rows() > 0 && fits.rows() % rows().outputs == 0,
        "fits must have ", design().cols() + 1, " columns, and ", rows().outputs,
        " rows for each fit, but has shape (", fits.rows(), ", ", fits.cols(), ")");
  }
};

RowChunk::RowChunk(Data X, VectorRef y, Vector shares, const IndexVector& folds, LossPtr loss,
                   Vector mean, const Matrix& fold_shares, bool fit_intercept) {
  const Index n = X.rows(), k = fold_shares.cols();
  fit::require_fittable(loss);
  iterative::require_classes(fold_shares, *loss);
  require_samples("X", X);
  require(y.size() == n && shares.size() == n && folds.size() == n && mean.size() == X.cols(),
          "y, shares and folds must have one value for each row of X, and mean for each column");
  require(folds.minCoeff() >= 0 && folds.maxCoeff() < kChunkFolds, "folds must lie between 0 and ",
          kChunkFolds - 1);
  require_finite("y", y.eval());
  require(!loss->is_for_counts() || y.minCoeff() >= 0,
          "y must hold counts, which are not negative, but holds ", y.minCoeff());
  iterative::ChunkRows rows;
  rows.outputs = iterative::outputs_of(*loss, k);
  rows.loss = std::move(loss);
  rows.Y = y;
  rows.shares = rows.loss_shares = shares;
  rows.roles.setConstant(kChunkFolds, n, iterative::kFitted);
  for (Index i = 0; i < n; ++i) rows.roles(folds[i], i) = iterative::kScored;
  if (k) {
    require(y.minCoeff() >= 0 && y.maxCoeff() < k, "y must number the classes from 0 to ", k - 1);
    rows.classes = {y.cast<Index>(), k};
    if (fit_intercept) rows.shifts = fold_shifts(*rows.loss, fold_shares).transpose();
    const MatrixOf<bool> lost = iterative::lost_classes(fold_shares);
    const bool spares_lone_rows = iterative::has_choice(lost);
    for (Index i = 0; spares_lone_rows && i < n; ++i)
      if (lost(folds[i], rows.classes.labels[i])) rows.loss_shares[i] = 0;
  }
  state_ = std::make_shared<State>(Design{std::move(X), std::move(mean)}, std::move(rows));
}

std::pair<Matrix, RowChunk::Curvature> RowChunk::slopes(const Pass& pass, MatrixRef fits) const {
  state_->require_fits(fits);
  require(pass.folds.size() * state_->rows().outputs == fits.rows() &&
              pass.damping.size() == fits.rows() && pass.folds.maxCoeff() < kChunkFolds,
          "the pass must have a fold for each fit, and a damping for each score");
  std::pair<Matrix, Curvature> result;
  result.first = pass.in_float
                     ? iterative::answer_slopes(*state_, pass, fits, result.second.floats)
                     : iterative::answer_slopes(*state_, pass, fits, result.second.doubles);
  return result;
}

Matrix RowChunk::hessian_times(const Curvature& curvature, MatrixRef directions) const {
  state_->require_fits(directions);
  return curvature.floats.size()
             ? iterative::answer_products(*state_, curvature.floats, directions)
             : iterative::answer_products(*state_, curvature.doubles, directions);
}

Matrix RowChunk::sampled_grams(const Curvature& curvature, const Vector& thresholds) const {
  require(thresholds.size() == state_->rows().outputs &&
              curvature.floats.cols() + curvature.doubles.cols() == state_->rows().count(),
          "curvature must come from this chunk's slopes, and each score must have a threshold");
  return curvature.floats.size()
             ? state_->sampled_grams<float>(View<const float>(curvature.floats).transpose(),
                                            thresholds)
             : state_->sampled_grams<double>(MatrixRef(curvature.doubles).transpose(), thresholds);
}

RowPasses::~RowPasses() = default;

struct ChunkedRobust::State {
  State(const iterative::Outline& outline, const RowSummary& summary, RowPasses& passes)
      : subject{outline.rows, outline.outputs, true, outline.can_choose_z, {}},
        columns(outline.columns()),
        solver(outline, std::make_unique<iterative::SuppliedPasses>(passes, outline.centre)) {
    const Index lone = iterative::lost_classes(summary.fold_shares).count();
    if (lone)
      warnings.push_back(fit::lone_rows_warning(lone, outline.rows, true, outline.can_choose_z));
  }

  fit::Subject subject;
  Index columns;
  iterative::ConvexSolver solver;
  std::vector<Warning> warnings;
};

ChunkedRobust::ChunkedRobust(const RowSummary& summary, RowPasses& passes, Index max_iterations)
    : state_(std::make_shared<State>(iterative::outline_of(summary, max_iterations), summary,
                                     passes)) {}

RobustPath ChunkedRobust::path(VectorRef z) {
  RobustPath path = fit::trace_path(state_->subject, state_->solver, z);
  append(path.report, state_->warnings);
  return path;
}

RobustFits ChunkedRobust::fit(double z, MatrixRef start) {
  const Index p = state_->columns, d = state_->subject.outputs;
  require_positive("z", z);
  require(start.size() == 0 || (start.rows() == p + 1 && start.cols() == d),
          "start must be empty or have shape (", p + 1, ", ", d, ")");
  Progress progress("Fitting", d);
  return state_->solver.coefficients(Vector::Constant(1, z), start.eigen(), progress);
}

RobustFit ChunkedRobust::leave_one_out(double z) {
  require_positive("z", z);
  return state_->solver.leave_one_out(z);
}

Report ChunkedRobust::hold_out_roughly(double z) {
  require_positive("z", z);
  return state_->solver.survey(Vector::Constant(1, z), false, nullptr)[0].report;
}

Vector ChunkedRobust::grid() {
  const search::Range range = state_->solver.range();
  return search::log_grid(range.low, range.high, range.per_decade);
}

}  // namespace rmtfast
