#include "rmtfast/forecast.hpp"

#include "common.hpp"
#include "sample/forecast/intervals.hpp"
#include "search/grid.hpp"

namespace rmtfast::bindings {
namespace {

const Registration forecast_registration(Stage::functions, [](py::module_& m) {
  py::class_<Estimate>(m, "Estimate")
      .def_readonly("value", &Estimate::value)
      .def_readonly("lower", &Estimate::lower)
      .def_readonly("upper", &Estimate::upper);
  m.def(
      "tail_allowance",
      [](double rows, double variation) { return sample::tail_allowance(rows, variation); },
      "rows"_a, "loss_variation"_a);
  m.def("mse_interval", &sample::mse_interval, "mse"_a, "relative_variance"_a, "allowance"_a,
        "quantile"_a);
  m.def("rate_interval", &sample::rate_interval, "rate"_a, "variance"_a, "rows"_a, "quantile"_a);
  m.def("gain_interval", &sample::gain_interval, "gain"_a, "variance"_a, "allowance"_a,
        "quantile"_a);
  m.def(
      "curve_minimum",
      [](const Vector& z, const Vector& values) {
        constexpr Index parabola = 3;
        const search::Curve curve = search::curve_of(z, values);
        return search::interpolated_minimum(curve, search::least(curve), parabola).x;
      },
      "z"_a, "values"_a);
  py::class_<ForecastPoint>(m, "ForecastPoint")
      .def_readonly("z", &ForecastPoint::z)
      .def_readonly("mse", &ForecastPoint::mse)
      .def_readonly("error_rate", &ForecastPoint::error_rate)
      .def_readonly("mse_gain", &ForecastPoint::mse_gain)
      .def_readonly("error_gain", &ForecastPoint::error_gain)
      .def_property_readonly("in_reach",
                             [](const ForecastPoint& p) { return p.reach != Reach::beyond; })
      .def_property_readonly("is_bound",
                             [](const ForecastPoint& p) { return p.reach == Reach::bound; })
      .def_readonly("reason", &ForecastPoint::reason);
  py::class_<Forecast>(m, "Forecast")
      .def_readonly("points", &Forecast::points)
      .def_readonly("floor", &Forecast::floor)
      .def_readonly("report", &Forecast::report);
  py::class_<SizeNeeded>(m, "SizeNeeded")
      .def_readonly("size", &SizeNeeded::size)
      .def_readonly("reachable", &SizeNeeded::reachable)
      .def_readonly("reason", &SizeNeeded::reason)
      .def_readonly("report", &SizeNeeded::report);
  py::class_<LearningCurve>(m, "LearningCurve")
      .def(py::init([](const Ridge& pilot, bool classification, std::optional<double> z,
                       double level, std::uint64_t seed) {
             const CoreCall call;
             return LearningCurve(pilot, {classification, z, level, seed});
           }),
           "pilot"_a, "classification"_a, "z"_a, "level"_a, "seed"_a)
      .def(
          "at", [](const LearningCurve& curve, const Vector& sizes) { return curve.at(sizes); },
          "sizes"_a, Released())
      .def(
          "size_for",
          [](const LearningCurve& curve, bool error_rate, double target) {
            return curve.size_for(error_rate ? Metric::error_rate : Metric::mse, target);
          },
          "error_rate"_a, "target"_a, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
