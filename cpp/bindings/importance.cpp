#include "rmtfast/importance.hpp"

#include "common.hpp"

namespace rmtfast::bindings {
namespace {

const Registration importance_registration(Stage::functions, [](py::module_& m) {
  m.def(
      "importances",
      [](const Data& X, MatrixRef Y, const std::optional<std::shared_ptr<Loss>>& loss, double z,
         MatrixRef coef, const Vector& intercept, MatrixRef loo_scores, bool refitted,
         const Vector& weights, const IndexVector& groups, Index gap, const IndexVector& bounds,
         std::uint64_t seed, const std::optional<std::pair<Layer, Data>>& layer) {
        const FittedHead head{X,
                              Y.eigen(),
                              loss.value_or(nullptr),
                              z,
                              coef.eigen(),
                              intercept,
                              loo_scores.eigen(),
                              refitted,
                              weights,
                              groups,
                              gap};
        return layer ? importances(head, layer->first, layer->second, bounds, seed)
                     : importances(head, bounds, seed);
      },
      "X"_a, "Y"_a, "loss"_a, "z"_a, "coef"_a, "intercept"_a, "loo_scores"_a, "refitted"_a,
      "weights"_a, "groups"_a, "gap"_a, "bounds"_a, "seed"_a, "layer_and_inputs"_a, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
