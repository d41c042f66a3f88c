// One layer of a neural network, x = σ(Ws + b), with weights that are drawn and never trained.
// features.hpp applies it to samples, feature_mixture.hpp to a Gaussian mixture.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "rmtfast/types.hpp"

namespace rmtfast {

enum class Activation { relu, erf, tanh, sigmoid, abs, cos, identity };

// The activation whose enumerator is spelt `name`.
RMTFAST_API Activation activation_named(const std::string& name);

// The largest slope of σ.
RMTFAST_API double lipschitz_constant(Activation activation);

struct RandomLayerOptions {
  Activation activation = Activation::relu;
  // Entries of W are N(0, scale²/inputs). If orthogonal, each run of `inputs` rows is instead a
  // uniformly drawn orthonormal set, times scale. Either way a row's mean squared norm is scale².
  bool orthogonal = false;
  double scale = 1;
  // The standard deviation of the Gaussian entries of b.
  double bias_scale = 0;
  // With one seed, a narrow layer is the first units of a wide one.
  std::uint64_t seed = 0;
};

// Immutable, so safe to share between threads, and cheap to copy.
class RMTFAST_API Layer {
 public:
  // `weights` is features × inputs. An empty `bias` means zero.
  Layer(Matrix weights, Vector bias, Activation activation);
  static Layer random(Index inputs, Index features, const RandomLayerOptions& options = {});

  Index inputs() const { return weights_->cols(); }
  Index features() const { return weights_->rows(); }
  const Matrix& weights() const { return *weights_; }
  const Vector& bias() const { return *bias_; }
  Activation activation() const { return activation_; }

  // ‖W‖₂ times the largest slope of σ: ‖x − x′‖ is at most this times ‖s − s′‖.
  double lipschitz_constant() const;

 private:
  std::shared_ptr<const Matrix> weights_;
  std::shared_ptr<const Vector> bias_;
  Activation activation_;
};

}  // namespace rmtfast
