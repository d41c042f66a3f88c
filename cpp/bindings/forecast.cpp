#include "rmtfast/forecast.hpp"

#include "common.hpp"
#include "rmtfast/subsamples.hpp"

namespace rmtfast::bindings {
namespace {

void bind_subsamples(py::module_& m) {
  using Errors = SubsampleErrors;
  py::class_<Errors>(m, "SubsampleErrors")
      .def(py::init<Index, Index, double, Vector, Vector, Matrix, std::vector<Matrix>, double,
                    double, std::optional<double>>(),
           "rows"_a, "units"_a, "unit"_a, "shares"_a, "own"_a, "excess"_a, "covariance"_a,
           "squared_variation"_a, "z"_a, "z_power"_a)
      .def_readonly("rows", &Errors::rows)
      .def_readonly("units", &Errors::units)
      .def_readonly("unit", &Errors::unit)
      .def_readonly("shares", &Errors::shares)
      .def_readonly("own", &Errors::own)
      .def_readonly("excess", &Errors::excess)
      .def_readonly("covariance", &Errors::covariance)
      .def_readonly("squared_variation", &Errors::squared_variation)
      .def_readonly("z", &Errors::z)
      .def_readonly("z_power", &Errors::z_power)
      .def("at", py::overload_cast<const Errors&, VectorRef, double>(&forecast), "sizes"_a,
           "level"_a)
      .def(
          "size_for",
          [](const Errors& errors, bool error_rate, double target, double level) {
            return size_for(errors, error_rate ? Metric::error_rate : Metric::mse, target, level);
          },
          "error_rate"_a, "target"_a, "level"_a);
  m.def(
      "measure_subsamples",
      [](const Data& X, const Matrix& Y, const IndexVector& labels,
         const std::optional<std::shared_ptr<Loss>>& loss, const RobustOptions& options, double z,
         bool tuned, MatrixRef loo_scores, std::uint64_t seed) {
        return measure_subsamples(
            {X, Y, labels, loss.value_or(nullptr), options, z, tuned, loo_scores.eigen()}, seed);
      },
      "X"_a, "Y"_a, "labels"_a, "loss"_a, "options"_a, "z"_a, "tuned"_a, "loo_scores"_a, "seed"_a,
      Released());
}

const Registration forecast_registration(Stage::functions, [](py::module_& m) {
  py::class_<Estimate>(m, "Estimate")
      .def_readonly("value", &Estimate::value)
      .def_readonly("lower", &Estimate::lower)
      .def_readonly("upper", &Estimate::upper);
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
  bind_subsamples(m);
});

}  // namespace
}  // namespace rmtfast::bindings
