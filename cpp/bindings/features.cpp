#include "rmtfast/features.hpp"

#include "common.hpp"
#include "rmtfast/feature_mixture.hpp"

namespace rmtfast::bindings {
namespace {

template <class T>
py::array stored(const Data& X) {
  require_memory(
      static_cast<double>(sizeof(T)) * X.rows() * X.cols(),
      "a dense " + std::to_string(X.rows()) + " x " + std::to_string(X.cols()) + " matrix");
  py::array_t<T> values({X.rows(), X.cols()});
  const View<T> out(values.mutable_data(), X.rows(), X.cols(), X.cols(), 1);
  {
    const CoreCall call;
    X.source().read({}, 0, out);
  }
  return values;
}

const Registration layer_registration(Stage::inputs, [](py::module_& m) {
  py::class_<RandomLayerOptions>(m, "RandomLayerOptions")
      .def(py::init([](const std::string& activation, double scale, double bias_scale) {
             return RandomLayerOptions{activation_named(activation), false, scale, bias_scale};
           }),
           "activation"_a, "scale"_a, "bias_scale"_a);
  py::class_<Layer>(m, "Layer")
      .def(py::init([](Matrix weights, Vector bias, const std::string& activation) {
             return Layer(std::move(weights), std::move(bias), activation_named(activation));
           }),
           "weights"_a, "bias"_a, "activation"_a)
      .def_static(
          "random",
          [](Index inputs, Index features, bool orthogonal, double scale, double bias_scale,
             std::uint64_t seed) {
            return Layer::random(inputs, features,
                                 {Activation::identity, orthogonal, scale, bias_scale, seed});
          },
          "inputs"_a, "features"_a, "orthogonal"_a, "scale"_a, "bias_scale"_a, "seed"_a, Released())
      .def_property_readonly("weights", &Layer::weights)
      .def_property_readonly("bias", &Layer::bias)
      .def("lipschitz_constant", &Layer::lipschitz_constant, Released())
      .def(
          "features",
          [](const Layer& layer, const Data& X, Vector centre, Vector scale) {
            return features(layer, X, {std::move(centre), std::move(scale)});
          },
          "X"_a, "centre"_a, "scale"_a);
});

const Registration feature_registration(Stage::functions, [](py::module_& m) {
  m.def("feature_mixture", &feature_mixture, "layer"_a, "inputs"_a, Released());
  m.def(
      "layer_kernel",
      [](const RandomLayerOptions& layer, const Data& inputs, const std::optional<Data>& others) {
        return others ? layer_kernel(layer, inputs, *others) : layer_kernel(layer, inputs);
      },
      "layer"_a, "inputs"_a, "others"_a, Released());

  m.def(
      "to_array",
      [](const Data& X) { return X.single_precision() ? stored<float>(X) : stored<double>(X); },
      "X"_a);
});

}  // namespace
}  // namespace rmtfast::bindings
