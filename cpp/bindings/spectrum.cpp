#include "rmtfast/spectrum.hpp"

#include "common.hpp"

namespace rmtfast::bindings {
namespace {

template <Spectrum::Values (Spectrum::*method)(VectorRef) const>
std::pair<Vector, Report> evaluate(const Spectrum& spectrum, const Vector& x) {
  Spectrum::Values result = (spectrum.*method)(x);
  return {std::move(result.values), std::move(result.report)};
}

const Registration spectrum_registration(Stage::models, [](py::module_& m) {
  py::class_<Spike>(m, "Spike")
      .def_readonly("location", &Spike::location)
      .def_readonly("vector", &Spike::vector);
  py::class_<Spectrum>(m, "Spectrum")
      .def(py::init([](const Mixture& mixture) {
             const CoreCall released;
             return Spectrum(mixture);
           }),
           "mixture"_a)
      .def_property_readonly("support", &Spectrum::support)
      .def_property_readonly("atom", &Spectrum::atom)
      .def_property_readonly("spikes", &Spectrum::spikes)
      .def_property_readonly("report", &Spectrum::report)
      .def("density", &evaluate<&Spectrum::density>, "x"_a, Released())
      .def("cdf", &evaluate<&Spectrum::cdf>, "x"_a, Released())
      .def("quantile", &evaluate<&Spectrum::quantile>, "q"_a, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
