// MacKay's update, with A = XᵀX + diag λ for the centred X:
//
//   df_g = Σ_{j∈g} (1 − λ_g·A⁻¹_jj)      σ² = RSS/(n − 1 − Σ df_g)      λ_g ← σ²·df_g/‖β_g‖²
//
// λ_g is the noise's variance over that of the block's coefficients, and so does not depend on n.
// Where X is wide, some of its rows therefore serve for all.
#include <functional>

#include "base/checks.hpp"
#include "data/columns.hpp"
#include "linalg/lapack.hpp"
#include "rmtfast/scales.hpp"

namespace rmtfast {
namespace {

constexpr Index kMostEvidenceOrder = 1500;
// A step costs the cube of the order. A dozen get most of the gain, and small problems take more.
constexpr double kLeastEvidenceSteps = 12, kMostEvidenceSteps = 100, kEvidenceWork = 5e9;
constexpr double kSettledRatio = 1.01;
// Bounds on λ_g over the block's sum of squares: from no penalty to speak of, to no block.
constexpr double kLeastBlockPenalty = 1e-7, kGreatestBlockPenalty = 10;

// For each block, df_g and ‖β_g‖².
struct Evidence {
  Vector dof, squared_norms;
  double residual_squares;
};

// Each block's sum of squares, and the evidence at any λ.
struct BlockModel {
  Vector squares;
  std::function<Evidence(const Vector&)> at;
};

Matrix positive_inverse(Matrix A) {
  if (!linalg::cholesky(A)) throw std::runtime_error("the blocks' Gram matrix is not definite");
  linalg::invert_lower(A);
  linalg::lower_gram(A);
  linalg::mirror_lower(A);
  return A;
}

BlockModel by_columns(const Design& X, Matrix Y, const IndexVector& blocks, Index count) {
  Matrix gram = column_gram<double>(X), cross = multiply_transposed(X, Y);
  Vector squares = Vector::Zero(count);
  for (Index j = 0; j < blocks.size(); ++j) squares[blocks[j]] += gram(j, j);
  const auto at = [=, total = Y.squaredNorm()](const Vector& penalties) {
    Matrix A = gram;
    A.diagonal() += penalties(blocks);
    const Matrix inverse = positive_inverse(std::move(A));
    const Matrix coef = linalg::product(inverse, cross);
    Evidence found{Vector::Zero(count), Vector::Zero(count), 0};
    for (Index j = 0; j < blocks.size(); ++j) {
      found.dof[blocks[j]] += 1 - penalties[blocks[j]] * inverse(j, j);
      found.squared_norms[blocks[j]] += coef.row(j).squaredNorm();
    }
    found.residual_squares =
        total - coef.cwiseProduct(cross).sum() - penalties.dot(found.squared_norms);
    return found;
  };
  return {squares, at};
}

// With K_g = X_g·X_gᵀ and G = (I + Σ K_g/λ_g)⁻¹, the residuals are R = GY, df_g = tr(GK_g)/λ_g,
// and ‖β_g‖² = tr(RᵀK_g·R)/λ_g².
BlockModel by_rows(const Design& X, Matrix Y, const IndexVector& blocks, Index count) {
  const Index n = X.rows();
  require_memory(8.0 * n * n * (count + 3), join("the kernels of ", count, " blocks"));
  const auto kernels = std::make_shared<std::vector<Matrix>>();
  Vector squares(count);
  for (Index g = 0; g < count; ++g) {
    std::vector<Index> others;
    for (Index j = 0; j < blocks.size(); ++j)
      if (blocks[j] != g) others.push_back(j);
    const IndexVector listed = Eigen::Map<const IndexVector>(others.data(), others.size());
    Matrix& K = kernels->emplace_back(row_gram<double>(without_columns(X, listed)));
    linalg::mirror_lower(K);
    squares[g] = K.trace();
  }
  const auto at = [=](const Vector& penalties) {
    Matrix A = Matrix::Identity(n, n);
    for (Index g = 0; g < count; ++g) A += (*kernels)[g] / penalties[g];
    const Matrix G = positive_inverse(std::move(A)), R = linalg::product(G, Y);
    Evidence found{Vector(count), Vector(count), R.squaredNorm()};
    for (Index g = 0; g < count; ++g) {
      const Matrix& K = (*kernels)[g];
      found.dof[g] = G.cwiseProduct(K).sum() / penalties[g];
      found.squared_norms[g] =
          linalg::product(K, R).cwiseProduct(R).sum() / penalties[g] / penalties[g];
    }
    return found;
  };
  return {squares, at};
}

// A block that does not vary keeps any penalty, and is given the least at the end.
Vector most_evident(const BlockModel& model, double rows, double order) {
  const double steps =
      std::clamp(kEvidenceWork / std::pow(order, 3), kLeastEvidenceSteps, kMostEvidenceSteps);
  const Vector squares = (model.squares.array() > 0).select(model.squares, 1);
  Vector penalties = squares / rows;
  for (Index step = 0; step < steps; ++step, checkpoint()) {
    const Evidence found = model.at(penalties);
    const double noise = found.residual_squares / std::max(rows - 1 - found.dof.sum(), 1e-3);
    bool settled = true;
    for (Index g = 0; g < penalties.size(); ++g) {
      if (!(found.squared_norms[g] > 0)) continue;
      const double next =
          std::clamp(noise * found.dof[g] / found.squared_norms[g], kLeastBlockPenalty * squares[g],
                     kGreatestBlockPenalty * squares[g]);
      settled = settled && std::max(next / penalties[g], penalties[g] / next) < kSettledRatio;
      penalties[g] = next;
    }
    if (settled) break;
  }
  const auto varies = model.squares.array() > 0;
  const double least = varies.select(penalties, HUGE_VAL).minCoeff();
  return varies.select(penalties / least, 1);
}

}  // namespace

Vector block_penalties(const Data& X, MatrixRef Y, const IndexVector& blocks,
                       const Vector& sample_weight) {
  require_samples("X", X);
  require(Y.rows() == X.rows() && Y.cols() > 0, "Y must have one row for each of the ", X.rows(),
          " of X, but has shape (", Y.rows(), ", ", Y.cols(), ")");
  require_finite("Y", Y);
  require(blocks.size() == X.cols() && blocks.minCoeff() >= 0 && blocks.maxCoeff() < X.cols(),
          "blocks must give each of the ", X.cols(), " columns of X a number from 0");
  require_weights(sample_weight, X.rows());

  std::vector<Index> weighed;
  for (Index i = 0; i < X.rows(); ++i)
    if (sample_weight.size() == 0 || sample_weight[i] > 0) weighed.push_back(i);
  const Index n = weighed.size();
  const bool is_narrow = X.cols() <= std::min(n, kMostEvidenceOrder);
  IndexVector rows(is_narrow ? n : std::min(n, kMostEvidenceOrder));
  for (Index i = 0; i < rows.size(); ++i) rows[i] = weighed[i * n / rows.size()];

  Vector weights = Vector::Ones(rows.size());
  if (sample_weight.size()) weights = sample_weight(rows) / sample_weight(rows).mean();
  const Data sample = X.select_rows(rows);
  const Design centred{sample, column_moments(sample, weights).mean, weights.cwiseSqrt()};
  Matrix targets = Y.eigen()(rows, Eigen::all);
  targets.rowwise() -= Matrix(weights.asDiagonal() * targets).colwise().mean();
  targets = centred.row_scale.asDiagonal() * targets;
  if (const double largest = targets.cwiseAbs().maxCoeff(); largest > 0) targets /= largest;

  const auto model = is_narrow ? by_columns : by_rows;
  return most_evident(model(centred, std::move(targets), blocks, blocks.maxCoeff() + 1),
                      rows.size(), is_narrow ? X.cols() : rows.size());
}

}  // namespace rmtfast
