#include "rmtfast/forecast.hpp"

#include "common.hpp"
#include "rmtfast/subsamples.hpp"

namespace rmtfast::bindings {
namespace {

void bind_subsamples(py::module_& m) {
  using Errors = SubsampleErrors;
  py::class_<Errors>(m, "SubsampleErrors")
      .def(py::init([](Index rows, Index units, double unit, Vector shares, Vector own,
                       Matrix excess, std::vector<Matrix> covariance, double squared_variation,
                       double z, std::optional<double> z_power,
                       const std::vector<std::string>& names, const std::string& metric) {
             std::vector<Metric> metrics;
             for (const std::string& name : names) metrics.push_back(metric_named(name));
             return Errors{rows, units,   unit,       shares,
                           own,  excess,  covariance, squared_variation,
                           z,    z_power, metrics,    metric_named(metric)};
           }),
           "rows"_a, "units"_a, "unit"_a, "shares"_a, "own"_a, "excess"_a, "covariance"_a,
           "squared_variation"_a, "z"_a, "z_power"_a, "metrics"_a, "metric"_a)
      .def_property_readonly("metrics",
                             [](const Errors& errors) {
                               std::vector<std::string> names;
                               for (const Metric one : errors.metrics)
                                 names.push_back(name_of(one));
                               return names;
                             })
      .def_property_readonly("metric", [](const Errors& errors) { return name_of(errors.metric); })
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
          [](const Errors& errors, const std::string& metric, double target, double level) {
            return size_for(errors, metric_named(metric), target, level);
          },
          "metric"_a, "target"_a, "level"_a);
  m.def(
      "measure_subsamples",
      [](const Data& X, const Matrix& Y, const IndexVector& labels,
         const std::optional<std::shared_ptr<Loss>>& loss, const RobustOptions& options, double z,
         bool tuned, MatrixRef loo_scores, MatrixRef loo_decisions,
         const std::optional<std::string>& metric, std::uint64_t seed) {
        return measure_subsamples(
            {X, Y, labels, loss.value_or(nullptr), options, z, tuned, loo_scores.eigen(),
             loo_decisions.eigen(), metric ? std::optional(metric_named(*metric)) : std::nullopt},
            seed);
      },
      "X"_a, "Y"_a, "labels"_a, "loss"_a, "options"_a, "z"_a, "tuned"_a, "loo_scores"_a,
      "loo_decisions"_a, "metric"_a, "seed"_a, Released());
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
      .def_readonly("value", &ForecastPoint::value)
      .def_readonly("gain", &ForecastPoint::gain)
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
          [](const LearningCurve& curve, const std::string& metric, double target) {
            return curve.size_for(metric_named(metric), target);
          },
          "metric"_a, "target"_a, Released());
  bind_subsamples(m);
});

}  // namespace
}  // namespace rmtfast::bindings
