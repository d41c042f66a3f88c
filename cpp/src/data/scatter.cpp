#include "data/scatter.hpp"

#include <cmath>

#include "data/design.hpp"
#include "data/gram_sum.hpp"
#include "data/in_memory.hpp"
#include "data/sparse.hpp"
#include "data/squares.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

const double* or_null(const Vector& values, Index first = 0) {
  return values.size() ? values.data() + first : nullptr;
}

Scatter totals(Index n, Index p, Index d, const Vector& weights) {
  Scatter sums;
  sums.count = weights.size() ? (weights.array() > 0).count() : n;
  sums.weight = weights.size() ? weights.sum() : static_cast<double>(n);
  sums.x_mean = Mean::zero(p);
  sums.y_mean = Mean::zero(d);
  return sums;
}

// Moves `mean`, of weight `held`, to take in `other`, and returns the difference between the two.
// The sum of squares then gains held·added/(held + added) times its square (Chan's update).
Vector absorb(Mean& mean, double held, const Mean& other, double added) {
  const Vector difference = other - mean;
  if (added > held) {
    mean = other;
    mean += -held / (held + added) * difference;
  } else {
    mean += added / (held + added) * difference;
  }
  return difference;
}

template <class T>
void require_finite_gram(const Data& X, const Matrix& gram) {
  if (std::is_same_v<T, double>) return require_finite_squares("X", X, gram.trace());
  if (!std::isfinite(gram.trace())) require_finite_data("X", X);
}

// A, and in `mean` its x_mean; or nothing unless X is sparse enough.
std::optional<SparseDesign> sparse_design(const TrainingSet& set, Mean& mean) {
  const double weight = set.total_weight();
  const Vector roots =
      set.weights.size() ? Vector(set.weights.cwiseSqrt()) : Vector::Ones(set.rows());
  if (!(weight > 0)) return {};
  std::optional<SparseDesign> A = SparseDesign::of({set.X, {}, roots});
  if (!A || !set.intercept) return A;
  Mean found = Mean::zero(set.X.cols());
  found.value = A->multiply_transposed(roots) / weight;
  if (!(A = SparseDesign::of({set.X, found.value, roots}))) return {};
  found += A->multiply_transposed(roots) / weight;
  if ((A = SparseDesign::of({set.X, found.value, roots}, found.remainder))) mean = found;
  return A;
}

std::optional<Scatter> sparse_column_scatter(const TrainingSet& set) {
  if (!set.X.is_sparse()) return {};
  Scatter sums = totals(set.rows(), set.X.cols(), set.Y.cols(), set.weights);
  const std::optional<SparseDesign> A = sparse_design(set, sums.x_mean);
  if (!A) return {};
  const Vector roots = set.weights.cwiseSqrt();
  Matrix B = set.Y;
  sums.y_mean = centre_and_weigh<double>(B, or_null(roots), set.intercept);
  sums.gram = A->column_gram();
  sums.cross = A->multiply_transposed(B);
  sums.squares = B.colwise().squaredNorm().transpose();
  require_finite_gram<double>(set.X, sums.gram);
  require_finite_squares("Y", MatrixRef(set.Y), sums.squares.sum());
  return sums;
}

std::optional<RowGram> sparse_row_scatter(const TrainingSet& set) {
  if (!set.X.is_sparse()) return {};
  Mean mean = Mean::zero(set.X.cols());
  const std::optional<SparseDesign> A = sparse_design(set, mean);
  if (!A) return {};
  RowGram sums{std::move(mean), A->row_gram(), A->column_squares()};
  require_finite_gram<double>(set.X, sums.gram);
  return sums;
}

}  // namespace

Scatter Scatter::empty(Index p, Index d) {
  require_memory(8.0 * p * (p + d), join("a ", p, " x ", p, " Gram matrix"));
  Scatter sums = totals(0, p, d, {});
  sums.gram.setZero(p, p);
  sums.cross.setZero(p, d);
  sums.squares.setZero(d);
  return sums;
}

void Scatter::merge(const Scatter& other, int sign) {
  if (other.count == 0) return;
  const Index p = gram.rows();
  if (count + sign * other.count == 0) {
    *this = empty(p, cross.cols());
    return;
  }
  const double added = sign * other.weight, pooled = weight / (weight + added) * added;
  const Vector dx = absorb(x_mean, weight, other.x_mean, added);
  const Vector dy = absorb(y_mean, weight, other.y_mean, added);
  for (Index j = 0; j < p; ++j) {
    gram.col(j).tail(p - j) +=
        sign * other.gram.col(j).tail(p - j) + pooled * dx[j] * dx.tail(p - j);
  }
  for (Index c = 0; c < cross.cols(); ++c) {
    cross.col(c) += sign * other.cross.col(c) + pooled * dy[c] * dx;
  }
  squares = (squares + sign * other.squares + pooled * dy.cwiseAbs2()).cwiseMax(0);
  cancelled += other.cancelled + (sign < 0 ? other.gram.trace() - pooled * dx.squaredNorm() : 0);
  cancelled_squares +=
      other.cancelled_squares + (sign < 0 ? other.squares.sum() - pooled * dy.squaredNorm() : 0);
  count += sign * other.count;
  weight += added;
}

// Each panel is centred on its own mean, and one more row carries Chan's update.
template <class T>
Scatter column_scatter(const TrainingSet& set) {
  if (std::optional<Scatter> sums = sparse_column_scatter(set)) return std::move(*sums);
  const Data& X = set.X;
  const Matrix& Y = set.Y;
  const Vector& weights = set.weights;
  const bool centred = set.intercept;
  const Index n = X.rows(), p = X.cols(), d = Y.cols();
  GramSum<T> gram(p);
  Scatter sums = totals(n, p, d, weights);
  sums.cross.setZero(p, d);
  sums.squares.setZero(d);
  const Vector roots = weights.cwiseSqrt();
  Panel<T> panel;
  MatrixOf<T> cross(p, d);
  double held = 0;
  Progress progress("Summarising the data", n);
  for_each_panel(n, p + d, [&](Index first, Index count) {
    Matrix B = Matrix::Zero(count + centred, d);
    B.topRows(count) = Y.middleRows(first, count);
    const Mean y_mean = centre_and_weigh<double>(B.topRows(count), or_null(roots, first), centred);
    const View<T> block = panel.shape(count + centred, p, X.source().layout().row_major);
    X.source().read({first}, 0, block.middleRows(0, count));
    const Mean x_mean =
        centre_and_weigh(block.middleRows(0, count), or_null(roots, first), centred);
    const double added = weights.size() ? weights.segment(first, count).sum() : count;
    if (centred && added > 0) {
      const double root = std::sqrt(held / (held + added) * added);
      const Vector dx = absorb(sums.x_mean, held, x_mean, added);
      for (Index j = 0; j < p; ++j) block(count, j) = static_cast<T>(root * dx[j]);
      const Vector dy = absorb(sums.y_mean, held, y_mean, added);
      for (Index c = 0; c < d; ++c) B(count, c) = root * dy[c];
    }
    held += added;
    const View<const T> A = block.middleRows(0, count + (centred && added > 0));
    const MatrixOf<T> targets = B.topRows(A.rows()).template cast<T>();
    gram.add(A.transpose(), targets, cross);
    sums.cross += cross.template cast<double>();
    sums.squares += B.colwise().squaredNorm().transpose();
    progress.advance(count);
  });
  sums.gram = gram.take();
  require_finite_gram<T>(X, sums.gram);
  require_finite_squares("Y", MatrixRef(Y), sums.squares.sum());
  return sums;
}

template <class T>
RowGram row_scatter(const TrainingSet& set) {
  if (std::optional<RowGram> sums = sparse_row_scatter(set)) return std::move(*sums);
  const Data& X = set.X;
  const Vector& weights = set.weights;
  const bool centred = set.intercept;
  const Index n = X.rows(), p = X.cols();
  GramSum<T> gram(n);
  RowGram sums{Mean::zero(p), {}, Vector(p)};
  const Vector roots = weights.cwiseSqrt();
  const View<const T> whole = centred || weights.size() ? View<const T>() : in_memory<T>(X);
  Panel<T> panel;
  Progress progress("Summarising the data", p);
  const auto add = [&](Index first, View<const T> block) {
    gram.add(block);
    const View<const T> columns = block.transpose();
    if (columns.rowStride() == 1 || columns.colStride() == 1) {
      return squared_row_norms(columns, sums.squares.data() + first);
    }
    sums.squares.segment(first, block.cols()) =
        block.eigen().template cast<double>().colwise().squaredNorm();
  };
  for_each_panel(p, n, [&](Index first, Index count) {
    if (whole.data()) {
      add(first, whole.middleCols(first, count));
    } else {
      const View<T> block = Design{X}.read_cols(first, count, panel);
      const Mean mean = centre_and_weigh(block, or_null(roots), centred);
      sums.x_mean.value.segment(first, count) = mean.value;
      sums.x_mean.remainder.segment(first, count) = mean.remainder;
      add(first, block);
    }
    progress.advance(count);
  });
  sums.gram = gram.take();
  require_finite_gram<T>(X, sums.gram);
  return sums;
}

std::map<Index, Scatter> class_scatters(const TrainingSet& set, const IndexVector& labels) {
  require(labels.size() == set.rows(), "labels must have one label for each of the ", set.rows(),
          " rows of X, but has ", labels.size());
  const std::map<Index, IndexVector> members = rows_by_label(labels);
  require_memory(8.0 * members.size() * set.X.cols() * set.X.cols(),
                 join("the covariances of ", members.size(), " classes"));
  std::map<Index, Scatter> scatters;
  Progress progress("Summarising each class", set.rows());
  for (const auto& [label, rows] : members) {
    TrainingSet part = set.select_rows(rows);
    part.intercept = true;
    try {
      scatters[label] = column_scatter<double>(part);
    } catch (const std::invalid_argument&) {
      require_finite_data("X", set.X);  // Names the row in X, not in its class.
      throw;
    }
    progress.advance(rows.size());
  }
  return scatters;
}

template Scatter column_scatter<float>(const TrainingSet&);
template Scatter column_scatter<double>(const TrainingSet&);
template RowGram row_scatter<float>(const TrainingSet&);
template RowGram row_scatter<double>(const TrainingSet&);

}  // namespace rmtfast::sample
