#include "rmtfast/width.hpp"

#include "common.hpp"

namespace rmtfast::bindings {
namespace {

const Registration width_registration(Stage::functions, [](py::module_& m) {
  py::class_<WidthPoint>(m, "WidthPoint")
      .def_readonly("z", &WidthPoint::z)
      .def_readonly("mse", &WidthPoint::mse)
      .def_readonly("error_rate", &WidthPoint::error_rate)
      .def_readonly("is_bound", &WidthPoint::is_bound);
  py::class_<WidthForecast>(m, "WidthForecast")
      .def_readonly("points", &WidthForecast::points)
      .def_readonly("floor", &WidthForecast::floor)
      .def_readonly("report", &WidthForecast::report);
  m.def(
      "forecast_width",
      [](const std::optional<RandomLayerOptions>& layer, const Data& X, MatrixRef Y,
         const Vector& widths, bool classification, bool fit_intercept, std::uint64_t seed) {
        const WidthOptions options{classification, fit_intercept, seed};
        return layer ? forecast_width(*layer, X, Y, widths, options)
                     : forecast_width(X, Y, widths, options);
      },
      "layer"_a, "X"_a, "Y"_a, "widths"_a, "classification"_a, "fit_intercept"_a, "seed"_a,
      Released());
});

}  // namespace
}  // namespace rmtfast::bindings
