#include "rmtfast/layer.hpp"

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "base/random.hpp"
#include "linalg/lapack.hpp"

namespace rmtfast {

Activation activation_named(const std::string& name) {
  constexpr const char* names[] = {"relu", "erf", "tanh", "sigmoid", "abs", "cos", "identity"};
  std::string known;
  for (std::size_t i = 0; i < std::size(names); ++i) {
    if (name == names[i]) return static_cast<Activation>(i);
    known += join(i ? ", " : "", names[i]);
  }
  throw std::invalid_argument(join("activation must be one of ", known, ", but is '", name, "'"));
}

double lipschitz_constant(Activation activation) {
  constexpr double two_over_root_pi = 1.1283791670955126;
  if (activation == Activation::erf) return two_over_root_pi;
  return activation == Activation::sigmoid ? 0.25 : 1;
}

Layer::Layer(Matrix weights, Vector bias, Activation activation) : activation_(activation) {
  require(weights.size() > 0, "weights must have at least one row and one column, but has shape (",
          weights.rows(), ", ", weights.cols(), ")");
  if (bias.size() == 0) bias.setZero(weights.rows());
  require(bias.size() == weights.rows(), "bias must have one value for each of the ",
          weights.rows(), " features, but has ", bias.size());
  require_finite("weights", weights);
  require_finite("bias", bias);
  weights_ = std::make_shared<const Matrix>(std::move(weights));
  bias_ = std::make_shared<const Vector>(std::move(bias));
}

Layer Layer::random(Index inputs, Index features, const RandomLayerOptions& options) {
  require(inputs > 0 && features > 0,
          "a layer must have at least one input and one feature, but has ", inputs, " and ",
          features);
  require_positive("scale", options.scale);
  require(std::isfinite(options.bias_scale) && options.bias_scale >= 0,
          "the scale of the bias must be finite and not negative, but is ", options.bias_scale);
  require_memory(16.0 * inputs * features, join("a ", features, " x ", inputs, " weight matrix"));

  Random for_weights(options.seed, 0), for_bias(options.seed, 1);
  Matrix units(inputs, features);  // Wᵀ
  for (Index j = 0; j < features; ++j) {
    units.col(j) = for_weights.normal(inputs, 1);
    if (j % 256 == 0) checkpoint();
  }
  for (Index first = 0; options.orthogonal && first < features; first += inputs) {
    linalg::orthonormalise(units.middleCols(first, std::min(inputs, features - first)));
    checkpoint();
  }
  units *= options.scale / (options.orthogonal ? 1 : std::sqrt(static_cast<double>(inputs)));
  Vector bias;
  if (options.bias_scale > 0) bias = options.bias_scale * for_bias.normal(features, 1);
  return Layer(units.transpose(), std::move(bias), options.activation);
}

double Layer::lipschitz_constant() const {
  const double largest = weights().cwiseAbs().maxCoeff();
  if (largest == 0) return 0;
  const Matrix W = weights() / largest;
  const MatrixRef wide = inputs() < features() ? MatrixRef(W).transpose() : MatrixRef(W);
  Matrix gram = Matrix::Zero(wide.rows(), wide.rows());
  linalg::syrk(1, wide, 0, gram);
  const double norm = largest * std::sqrt(linalg::symmetric_eigen(gram, false).maxCoeff());
  return norm * rmtfast::lipschitz_constant(activation_);
}

}  // namespace rmtfast
