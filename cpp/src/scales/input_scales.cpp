#include "base/checks.hpp"
#include "base/random.hpp"
#include "data/design.hpp"
#include "layer/activate.hpp"
#include "linalg/blas.hpp"
#include "rmtfast/features.hpp"
#include "rmtfast/scales.hpp"

namespace rmtfast {
namespace {

// scale_j = (g_j/max g)^a. The first fit sees every input alike, so it is trusted less.
constexpr double kScaleExponents[] = {0.25, 0.375};

// σ′ at each of `arguments`, by a central difference, which serves every activation.
Matrix activation_slopes(Activation activation, const Matrix& arguments) {
  constexpr double step = 1e-5;
  Matrix above = arguments.array() + step, below = arguments.array() - step;
  require(activate(activation, above.data(), above.size()) &&
              activate(activation, below.data(), below.size()),
          "X times the layer's weights overflows: scale X down");
  return (above - below) / (2 * step);
}

}  // namespace

// ∂S/∂s = Wᵀ·diag σ′(Ws + b)·coef, and E‖(∂S/∂s_j)·ε‖² is the same sum for random signs ε.
Vector input_sensitivities(const Layer& layer, const Data& inputs, MatrixRef coef) {
  require_samples("X", inputs);
  require(coef.rows() == layer.features(), "coef must have one row for each of the layer's ",
          layer.features(), " features, but has ", coef.rows());
  const Data arguments = features({layer.weights(), layer.bias(), Activation::identity}, inputs);
  Random random(0);
  Vector sums = Vector::Zero(layer.inputs());
  for_each_panel(inputs.rows(), layer.features(), [&](Index first, Index count) {
    Matrix block(count, layer.features()), signs(count, coef.cols());
    arguments.source().read({first}, 0, View<double>(block));
    for (Index i = 0; i < signs.size(); ++i) signs.data()[i] = random.index(2) ? 1 : -1;
    block = activation_slopes(layer.activation(), block)
                .cwiseProduct(linalg::product(signs, coef.transpose()));
    sums += linalg::product(block, layer.weights()).colwise().squaredNorm();
  });
  return sums / inputs.rows();
}

Vector input_scales(const Layer& layer, const Data& inputs, MatrixRef Y,
                    const RidgeOptions& options) {
  const Vector squares = column_moments(inputs, options.sample_weight, false).variance;
  Vector scales = Vector::Ones(inputs.cols());
  Layer scaled = layer;
  for (const double exponent : kScaleExponents) {
    const Ridge ridge(features(scaled, inputs).to_matrix(), Y, options);
    Matrix coef = ridge.fit(Vector::Constant(1, ridge_path(ridge).best_z)).coef;
    if (const double largest = coef.cwiseAbs().maxCoeff(); largest > 0) coef /= largest;
    const Vector used = (squares.array() > 0).select(input_sensitivities(scaled, inputs, coef), 0);
    if (!(used.maxCoeff() > 0)) break;
    scales = (used / used.maxCoeff()).array().pow(exponent);
    scales *= std::sqrt(squares.sum() / squares.dot(scales.cwiseAbs2()));
    scaled = {layer.weights() * scales.asDiagonal(), layer.bias(), layer.activation()};
  }
  return scales;
}

}  // namespace rmtfast
