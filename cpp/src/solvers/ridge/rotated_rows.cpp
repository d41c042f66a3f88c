#include "solvers/ridge/rotated_rows.hpp"

#include "base/checks.hpp"
#include "data/squares.hpp"
#include "linalg/blas.hpp"
#include "linalg/tridiagonal_eigen.hpp"
#include "linalg/zolotarev.hpp"
#include "rmtfast/ridge_outputs.hpp"
#include "simd/dispatch.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

constexpr Index kNumbersPerOutputBlock = Index{1} << 22;

// Σ_i weights_i (constant·y_i + factor·fit_i)²
template <class T>
double weighted_squares(Index count, const double* weights, double constant, const double* y,
                        double factor, const T* fit) {
  double total = 0;
  simd::run([&] {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = 0; i < count; ++i) {
      const double residual = constant * y[i] + factor * fit[i];
      sum += weights[i] * residual * residual;
    }
    total = sum;
  });
  return total;
}

// 1/(λ_j + z_k)
Matrix shifted_inverses(const Vector& eigenvalues, const Vector& z) {
  Matrix inverses(eigenvalues.size(), z.size());
  for (Index k = 0; k < z.size(); ++k) inverses.col(k) = (eigenvalues.array() + z[k]).inverse();
  return inverses;
}

}  // namespace

Data kept_outputs(const Ridge::State& state, const Data& Y) {
  require(Y.rows() == state.X.rows(), "Y must have one row for each of the ", state.X.rows(),
          " rows of X, but has ", Y.rows());
  require_samples("Y", Y);
  require_streamable(state.solver.set().order());
  return state.held_out.rows.dropped.size() ? Y.select_rows(state.held_out.rows.kept) : Y;
}

void for_each_output_block(const Data& Y, const std::function<void(Index, Index)>& body) {
  const Index width = std::clamp<Index>(kNumbersPerOutputBlock / Y.rows(), 64, 1024);
  Progress progress("Fitting each output", Y.cols());
  for (Index first = 0; first < Y.cols(); first += width) {
    const Index count = std::min(width, Y.cols() - first);
    body(first, count);
    progress.advance(count);
  }
}

Matrix read_outputs(const Data& Y, Index first, Index count) {
  Matrix block(Y.rows(), count);
  Y.source().read({0}, first, View<double>(block));
  require_finite_squares("Y", Y, block.squaredNorm());
  return block;
}

template <class T>
RotatedRows<T>::RotatedRows(const TrainingSet& set, const Reduction& r)
    : r_(r), shares_(set.shares()) {
  const Index n = set.rows(), order = r.order();
  require_memory((1.0 * sizeof(T) * n + 24.0 * order) * order,
                 join("many outputs on ", n, " x ", order, " rotated rows"));
  Matrix vectors;
  eigenvalues_ = tridiagonal_eigen(r.T, vectors).cwiseMax(-r.deficit);
  eigenvectors_ = vectors.cast<T>();
  const RowScales scales = r.row_scales(shares_);
  a_ = scales.a.size() ? scales.a : Vector::Ones(n);
  residual_weights_ = scales.b.size() ? shares_.cwiseProduct(scales.b.cwiseAbs2()) : shares_;
  U_.resize(n, order);
  Panel<T> read, rotated;
  for_each_panel(n, order, [&](Index first, Index count) {
    gemm<T>(1, r.coordinates(set.X, {first}, count, read, rotated), eigenvectors_, 0,
            U_.middleRows(first, count));
  });
  energies_.resize(order);
  for (Index j = 0; j < order; ++j)
    energies_[j] = residual_weights_.dot(U_.col(j).template cast<double>().cwiseAbs2());
}

template <class T>
typename RotatedRows<T>::Block RotatedRows<T>::load(Matrix Y) const {
  const Vector roots = shares_.cwiseSqrt();
  Block block{centre_and_weigh<double>(Y, roots.data(), r_.intercept), {}, {}, {}};
  if (r_.unpenalised.size()) gemm(-1, r_.unpenalised, product(r_.unpenalised.transpose(), Y), 1, Y);
  block.units = Y.colwise().norm().transpose().cwiseMax(1e-150);
  const Vector to_rhs = a_.cwiseSqrt(), to_targets = roots.cwiseInverse();
  MatrixOf<T> weighed(Y.rows(), Y.cols());
  for (Index c = 0; c < Y.cols(); ++c) {
    const double scale = 1 / block.units[c];
    weighed.col(c) = (scale * Y.col(c).cwiseProduct(to_rhs)).template cast<T>();
    Y.col(c) = scale * Y.col(c).cwiseProduct(to_targets);
  }
  block.rhs = product<T>(U_.transpose(), weighed);
  block.targets = std::move(Y);
  return block;
}

template <class T>
Matrix RotatedRows<T>::slacks(const Vector& z) const {
  const HatForm form = r_.hat_form();
  const Matrix inverses = shifted_inverses(eigenvalues_, z);
  Matrix slack(U_.rows(), z.size());
  for_each_panel(U_.rows(), U_.cols(), [&](Index first, Index count) {
    const Matrix squares = U_.middleRows(first, count).template cast<double>().cwiseAbs2();
    gemm(1, squares, inverses, 0, slack.middleRows(first, count));
  });
  for (Index i = 0; i < slack.rows(); ++i) {
    const double left = 1 - r_.intercept * shares_[i] - r_.unpenalised_hat(i, i);
    for (Index k = 0; k < z.size(); ++k) {
      slack(i, k) = std::max(form.least_slack,
                             form.constant * left + form.factor(z[k]) * a_[i] * slack(i, k));
    }
  }
  return slack;
}

template <class T>
Matrix RotatedRows<T>::training_mse(const Block& block, const Vector& z) const {
  const HatForm form = r_.hat_form();
  Matrix filters = shifted_inverses(eigenvalues_, z);
  for (Index k = 0; k < z.size(); ++k) {
    const Vector gain = form.factor(z[k]) * filters.col(k);
    filters.col(k) = 2 * form.constant * gain + energies_.cwiseProduct(gain.cwiseAbs2());
  }
  const Matrix squares = block.rhs.template cast<double>().cwiseAbs2();
  const Matrix in_units = (product(squares.transpose(), filters).array() + form.constant).max(0.0);
  return block.units.cwiseAbs2().asDiagonal() * in_units;
}

template <class T>
Vector RotatedRows<T>::held_out_mse(const Block& block, const std::vector<Index>& outputs,
                                    const Vector& z, const Matrix& slacks,
                                    const std::vector<Index>& places) const {
  const Index count = outputs.size(), n = U_.rows();
  const HatForm form = r_.hat_form();
  MatrixOf<T> x(U_.cols(), count);
  for (Index j = 0; j < count; ++j) {
    x.col(j) = block.rhs.col(outputs[j]).array() /
               (eigenvalues_.array() + z[places[j]]).template cast<T>();
  }
  const MatrixOf<T> fits = product<T>(U_, x);
  Vector mse(count), weights(n);
  for (Index j = 0; j < count; ++j) {
    weights = residual_weights_.cwiseQuotient(slacks.col(places[j]).cwiseAbs2());
    mse[j] = std::pow(block.units[outputs[j]], 2) *
             weighted_squares(n, weights.data(), form.constant, &block.targets(0, outputs[j]),
                              form.factor(z[places[j]]), &fits(0, j));
  }
  return mse;
}

// The products are made at a skeleton's nodes, and combined for each z.
template <class T>
void RotatedRows<T>::for_each_fit(View<const T> U, const Block& block, const Vector& z,
                                  const std::function<void(Index, View<const T>)>& body) const {
  Skeleton basis{z, {}};
  if (z.maxCoeff() / kWidestSkeleton <= z.minCoeff())
    basis = skeleton(z, r_.spectrum, r_.skeleton_tolerance());
  const bool combined = basis.nodes.size() < z.size();
  const Vector& at = combined ? basis.nodes : z;
  const Index nodes = at.size(), outputs = block.rhs.cols();
  const MatrixOf<T> inverses = shifted_inverses(eigenvalues_, at).template cast<T>();
  const MatrixOf<T> weights = basis.weights.template cast<T>();
  const Index run = std::clamp<Index>(
      kNumbersPerOutputBlock / (std::max(U.rows(), U.cols()) * nodes), 1, outputs);
  MatrixOf<T> x(U.cols(), run * nodes), fits(U.rows(), run * nodes), at_z(U.rows(), z.size());
  for (Index first = 0; first < outputs; first += run) {
    const Index count = std::min(run, outputs - first);
    for (Index c = 0; c < count; ++c)
      x.middleCols(c * nodes, nodes) = block.rhs.col(first + c).asDiagonal() * inverses;
    gemm<T>(1, U, x.leftCols(count * nodes), 0, fits.leftCols(count * nodes));
    for (Index c = 0; c < count; ++c) {
      const View<const T> at_nodes = View<const T>(fits).middleCols(c * nodes, nodes);
      if (combined) gemm<T>(1, at_nodes, weights, 0, at_z);
      body(first + c, combined ? View<const T>(at_z) : at_nodes);
    }
    checkpoint();
  }
}

template <class T>
CurveSums RotatedRows<T>::sums(const Data& Y, const Vector& z) const {
  const Index n = U_.rows(), m = z.size();
  const HatForm form = r_.hat_form();
  const Matrix slack = slacks(z);
  const Matrix weights = residual_weights_.asDiagonal() * slack.cwiseAbs2().cwiseInverse();
  CurveSums sums{{Vector::Zero(m), slack.colwise().sum(), slack.colwise().minCoeff()},
                 Matrix(m, Y.cols()),
                 {}};
  sums.rounding = beyond_tolerance(r_, r_.rounding(z, sums.training.least_slack));
  for_each_output_block(Y, [&](Index first, Index count) {
    const Block block = load(read_outputs(Y, first, count));
    for_each_fit(U_, block, z, [&](Index c, View<const T> fits) {
      for (Index k = 0; k < m; ++k) {
        const auto squares = [&](const double* row_weights) {
          return block.units[c] * block.units[c] *
                 weighted_squares(n, row_weights, form.constant, &block.targets(0, c),
                                  form.factor(z[k]), &fits(0, k));
        };
        sums.training.mse[k] += squares(residual_weights_.data());
        sums.held_out(k, first + c) = squares(&weights(0, k));
      }
    });
  });
  return sums;
}

template <class T>
Matrix RotatedRows<T>::test_sums(const Data& Y, const Matrix& embedded, const Data& Y_test,
                                 const Vector& shares, const Vector& z) const {
  const MatrixOf<T> U = product<T>(MatrixOf<T>(embedded.cast<T>()).transpose(), eigenvectors_);
  Matrix sums(z.size(), Y.cols());
  for_each_output_block(Y, [&](Index first, Index count) {
    const Block block = load(read_outputs(Y, first, count));
    Matrix truth = read_outputs(Y_test, first, count);
    shift_and_scale<double>(truth, block.mean.value.data(), nullptr);
    for_each_fit(U, block, z, [&](Index c, View<const T> fits) {
      for (Index k = 0; k < z.size(); ++k) {
        sums(k, first + c) = weighted_squares(U.rows(), shares.data(), 1, &truth(0, c),
                                              -block.units[c], &fits(0, k));
      }
    });
  });
  return sums;
}

template class RotatedRows<float>;
template class RotatedRows<double>;

}  // namespace rmtfast::sample
