#include "explain/inverse_hessian.hpp"

#include "base/checks.hpp"

namespace rmtfast::explain {
namespace {

constexpr Index kCheapOrder = 2048;
// A factor costs about as much as conjugate gradients for one column in this many.
constexpr Index kColumnsPerSolve = 16;
// An importance needs two digits.
constexpr double kSolveTolerance = 1e-3;
constexpr Index kMostSolveSteps = 200;
constexpr Index kColumnsAtOnce = 32;

}  // namespace

bool InverseHessian::can_factorise(const Data& X, Index wanted) {
  const Index order = std::min(X.rows(), X.cols());
  return order <= kCheapOrder || kColumnsPerSolve * wanted >= order;
}

InverseHessian::InverseHessian(const Data& X, const Vector& curvature, Index wanted)
    : A_{X, multiply_transposed(Design{X}, Vector(curvature / curvature.sum())),
         curvature.cwiseSqrt()},
      method_(!can_factorise(X, wanted) ? Method::iterative
              : X.cols() > X.rows()     ? Method::dual
                                        : Method::primal) {
  if (method_ == Method::iterative) {
    products_ = BlockOperator<double>::of(A_);
    return;
  }
  const Index order = std::min(X.rows(), X.cols());
  require_memory(16.0 * order * order, join("the importance of ", wanted, " columns"));
  factor_.compute(order, [&](Matrix& gram) {
    gram = method_ == Method::dual ? row_gram<double>(A_) : column_gram<double>(A_);
    gram.diagonal().array() += 1;
  });
}

// In the dual, AQ = (AAᵀ + I)⁻¹A and Q = I − AᵀAQ.
InverseHessian::Columns InverseHessian::columns(Index first, Index count,
                                                const IndexVector& rows) const {
  if (method_ == Method::dual) {
    Matrix block(A_.rows(), count), corner = Matrix::Identity(count, count);
    A_.read<double>(0, first, block);
    Matrix solved = block;
    factor_.solve(solved);
    linalg::gemm(-1, block.transpose(), solved, 1, corner);
    solved.array().colwise() /= A_.row_scale.array();
    return {solved(rows, Eigen::all), corner};
  }
  Matrix Q = Matrix::Zero(A_.cols(), count);
  Q.middleRows(first, count).setIdentity();
  method_ == Method::primal ? factor_.solve(Q) : solve_iteratively(Q);
  return {multiply(centred(rows), Q), Q.middleRows(first, count)};
}

// Conjugate gradients on each column, preconditioned by the diagonal.
void InverseHessian::solve_iteratively(Matrix& B) const {
  Block<double> by_row, by_column;
  const auto hessian_times = [&](const Matrix& V) -> Matrix {
    products_->multiply(Block<double>(V), by_row);
    products_->multiply_transposed(by_row, by_column);
    return V + by_column.to_matrix();
  };
  const auto dots = [](const Matrix& U, const Matrix& V) -> Vector {
    return U.cwiseProduct(V).colwise().sum();
  };
  const auto ratios = [](const Vector& a, const Vector& b) -> Vector {
    return (b.array() > 0).select(a.cwiseQuotient(b), 0);
  };
  products_->multiply_squares_transposed(Block<double>(Matrix(Matrix::Ones(A_.rows(), 1))),
                                         by_column);
  const Vector inverse_diagonal = (1 + by_column.to_matrix().array()).inverse();
  Matrix residual = B, direction = inverse_diagonal.asDiagonal() * B;
  Vector fit = dots(residual, direction), energy = Vector::Zero(B.cols());
  B.setZero();
  for (Index step = 0; step < kMostSolveSteps; ++step, checkpoint()) {
    const Matrix curved = hessian_times(direction);
    const Vector length = ratios(fit, dots(direction, curved)), gain = length.cwiseProduct(fit);
    B += direction * length.asDiagonal();
    residual -= curved * length.asDiagonal();
    energy += gain;  // It rises to the diagonal of Q.
    if ((gain.array() <= kSolveTolerance * kSolveTolerance * energy.array()).all()) return;
    const Matrix scaled = inverse_diagonal.asDiagonal() * residual;
    const Vector last = std::exchange(fit, dots(residual, scaled));
    direction = scaled + direction * ratios(fit, last).asDiagonal();
  }
  B.setConstant(std::nan(""));  // It has not converged, so the block is refitted.
}

bool whiten(View<double> U, Matrix& corner) {
  if (!linalg::cholesky(corner)) return false;
  linalg::trsm(linalg::Triangle::lower, corner, U.transpose());
  return true;
}

void for_each_block(const InverseHessian& Q, const IndexVector& bounds,
                    const std::vector<Index>& blocks, const IndexVector& rows,
                    const std::function<void(Index, View<double>, Matrix&)>& body) {
  for (std::size_t begin = 0, end; begin < blocks.size(); begin = end) {
    const Index first = bounds[blocks[begin]];
    for (end = begin + 1; end < blocks.size(); ++end)
      if (bounds[blocks[end] + 1] - first > kColumnsAtOnce) break;
    InverseHessian::Columns run = Q.columns(first, bounds[blocks[end - 1] + 1] - first, rows);
    for (std::size_t k = begin; k < end; ++k) {
      const Index g = blocks[k], place = bounds[g] - first, width = bounds[g + 1] - bounds[g];
      Matrix corner = run.corner.block(place, place, width, width);
      body(g, View<double>(run.rows).middleCols(place, width), corner);
    }
    checkpoint();
  }
}

}  // namespace rmtfast::explain
