// The kernel of an infinite layer, equation (W1). Over the draw of one unit, the arguments
// u = wᵀs + b and v = wᵀs′ + b are jointly Gaussian, with mean 0.
#include <algorithm>

#include "base/checks.hpp"
#include "data/design.hpp"
#include "data/squares.hpp"
#include "layer/hermite_series.hpp"
#include "linalg/blas.hpp"
#include "rmtfast/features.hpp"

namespace rmtfast {
namespace {

// Pairs that need more terms than this take the integral.
constexpr Index kMostKernelTerms = 512;

// Replaces the covariances of the arguments with E σ(u)σ(v). `variances` has those of the rows'
// arguments and then, unless only the lower triangle of a symmetric K is wanted, the columns'.
void activate_kernel(Activation activation, const Vector& variances, Matrix& K) {
  const auto response = gaussian_response(activation);
  const Index count = variances.size(), first_column = count - K.cols();
  HermiteSeries series(std::min(response->cheap_terms(true), kMostKernelTerms), count);
  std::vector<Unit> units(count);
  Vector means(count), deviations(count);
  parallel_for(count, 64, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      units[i] = {0, std::sqrt(variances[i])};
      means[i] = response->mean(units[i]);
      deviations[i] = std::sqrt(std::max(0.0, response->covariance(units[i], units[i], 1)));
      series.expand(i, *response, units[i], deviations[i]);
    }
  });
  const auto covariance = [&](Index a, Index b, double of_arguments) {
    const double both = deviations[a] * deviations[b];
    if (a == b || both == 0) return both;
    const double r = std::clamp(of_arguments / units[a].spread / units[b].spread, -1.0, 1.0);
    const std::optional<double> sum = series.correlation(a, b, r);
    return sum ? *sum * both : response->covariance(units[a], units[b], r);
  };

  constexpr Index batch = 128;
  Progress progress("Comparing rows", K.cols());
  for (Index first = 0; first < K.cols(); first += batch) {
    const Index width = std::min(batch, K.cols() - first);
    parallel_for(width, 1 + 4096 / K.rows(), [&](Index begin, Index end) {
      for (Index j = first + begin; j < first + end; ++j) {
        const Index b = first_column + j;
        for (Index a = first_column ? 0 : j; a < K.rows(); ++a)
          K(a, j) = means[a] * means[b] + covariance(a, b, K(a, j));
      }
    });
    progress.advance(width);
  }
}

// `others` is null for the inputs against themselves.
Matrix kernel_between(const RandomLayerOptions& layer, const Data& inputs, const Data* others) {
  require(!layer.orthogonal, "the kernel is that of Gaussian weights, but these are orthogonal");
  require_positive("scale", layer.scale);
  require(std::isfinite(layer.bias_scale) && layer.bias_scale >= 0,
          "the scale of the bias must be finite and not negative, but is ", layer.bias_scale);
  require_samples("X", inputs);
  const Index n = inputs.rows(), q = inputs.cols(), m = others ? others->rows() : n;
  if (others) {
    require_samples("S2", *others);
    require(others->cols() == q, "S2 must have the ", q, " columns of the first inputs, but has ",
            others->cols());
  }
  require_memory(8.0 * n * m, join("a ", n, " x ", m, " kernel"));

  const double bias_variance = layer.bias_scale * layer.bias_scale;
  const double scale = layer.scale / std::sqrt(static_cast<double>(q));
  Matrix K = Matrix::Constant(n, m, bias_variance);
  Vector variances = Vector::Constant(others ? n + m : n, bias_variance), squares(variances.size());
  Panel<double> left, right;
  for_each_panel(q, variances.size(), [&](Index first, Index count) {
    const MatrixRef A = Design{inputs, {}, {}, scale}.read_cols(first, count, left);
    squared_row_norms(A, squares.data());
    if (others) {
      const MatrixRef B = Design{*others, {}, {}, scale}.read_cols(first, count, right);
      squared_row_norms(B, squares.data() + n);
      linalg::gemm(1, A, B.transpose(), 1, K);
    } else {
      linalg::syrk(1, A, 1, K);
    }
    variances += squares;
  });
  require_finite_squares("X", inputs, variances.head(n).sum());
  if (others) require_finite_squares("S2", *others, variances.tail(m).sum());

  activate_kernel(layer.activation, variances, K);
  if (!others) linalg::mirror_lower(K);
  return K;
}

}  // namespace

Matrix layer_kernel(const RandomLayerOptions& layer, const Data& inputs) {
  return kernel_between(layer, inputs, nullptr);
}

Matrix layer_kernel(const RandomLayerOptions& layer, const Data& inputs, const Data& others) {
  return kernel_between(layer, inputs, &others);
}

}  // namespace rmtfast
