#include "rmtfast/scales.hpp"

#include "common.hpp"

namespace rmtfast::bindings {
namespace {

const Registration scales_registration(Stage::functions, [](py::module_& m) {
  py::class_<ColumnRanges>(m, "ColumnRanges")
      .def_readonly("lower_fence", &ColumnRanges::lower_fence)
      .def_readonly("upper_fence", &ColumnRanges::upper_fence)
      .def_readonly("least", &ColumnRanges::least)
      .def_readonly("greatest", &ColumnRanges::greatest)
      .def_readonly("wild_cells", &ColumnRanges::wild_cells)
      .def_readonly("wildest_row", &ColumnRanges::wildest_row)
      .def_readonly("wildest_value", &ColumnRanges::wildest_value);
  m.def("column_ranges", &column_ranges, "X"_a, "shared_units"_a, Released());
  m.def("clipped", &clipped, "X"_a, "low"_a, "high"_a);
  m.def("block_penalties", &block_penalties, "X"_a, "Y"_a, "blocks"_a, "sample_weight"_a,
        Released());
  m.def("input_sensitivities", &input_sensitivities, "layer"_a, "inputs"_a, "coef"_a, Released());
  m.def(
      "input_scales",
      [](const Layer& layer, const Data& inputs, MatrixRef Y, Vector weights, IndexVector groups) {
        return input_scales(layer, inputs, Y, {true, std::move(weights), std::move(groups)});
      },
      "layer"_a, "inputs"_a, "Y"_a, "sample_weight"_a, "groups"_a, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
