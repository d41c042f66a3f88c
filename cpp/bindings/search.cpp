// The search over z, for the estimators' model selection.
#include "common.hpp"
#include "grid_edge.hpp"
#include "search/grid.hpp"

namespace rmtfast::bindings {
namespace {

const Registration search_registration(Stage::functions, [](py::module_& m) {
  m.def(
      "falling_edge",
      [](const Vector& z, const Vector& values) {
        return edge_name(search::falling_edge(search::curve_of(z, values)));
      },
      "z"_a, "values"_a);
  m.def(
      "scan",
      [](double low, double high, double per_decade, double floor, double ceiling, Index step,
         const py::function& evaluate) {
        return search::scan({low, high, per_decade, floor, ceiling, step},
                            [&](const Vector& z) { return evaluate(Vector(z)).cast<Matrix>(); });
      },
      "low"_a, "high"_a, "per_decade"_a, "floor"_a, "ceiling"_a, "step"_a, "evaluate"_a);
});

}  // namespace
}  // namespace rmtfast::bindings
