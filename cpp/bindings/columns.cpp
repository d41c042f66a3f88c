// Passes over the samples that are made outside a fit.
#include "rmtfast/columns.hpp"

#include "common.hpp"

namespace rmtfast::bindings {
namespace {

const Registration columns_registration(Stage::models, [](py::module_& m) {
  m.def(
      "column_moments",
      [](const Data& X, const Vector& weights) {
        ColumnMoments moments = column_moments(X, weights);
        return std::pair(std::move(moments.mean), std::move(moments.variance));
      },
      "X"_a, "sample_weight"_a, Released());
  m.def("standardised", &standardised, "X"_a, "centre"_a, "scale"_a);
  m.def(
      "require_finite_data",
      [](const Data& X, const std::string& name) { require_finite_data(name.c_str(), X); }, "X"_a,
      "name"_a = "X", Released());
});

}  // namespace
}  // namespace rmtfast::bindings
