#include "rmtfast/resolvent.hpp"

#include "common.hpp"

namespace rmtfast::bindings {
namespace {

// A query as a method that returns (answer, report).
template <class... Arguments, class Query>
auto reported(Query query) {
  return [query](const Resolvent& resolvent, Arguments... arguments) {
    Report report;
    auto answer = (resolvent.*query)(arguments..., &report);
    return std::pair(std::move(answer), std::move(report));
  };
}

const Registration resolvent_registration(Stage::models, [](py::module_& m) {
  py::class_<Resolvent>(m, "Resolvent")
      .def(py::init([](const Data& X, double z, double normaliser) {
             const CoreCall call;
             return Resolvent(X, z, normaliser);
           }),
           "X"_a, "z"_a, "normaliser"_a)
      .def_property_readonly("z", &Resolvent::z)
      .def_property_readonly("normaliser", &Resolvent::normaliser)
      .def_property_readonly("samples", &Resolvent::samples)
      .def("matrix", reported(&Resolvent::matrix), Released())
      .def("solve", reported<MatrixRef>(&Resolvent::solve), "B"_a, Released())
      .def("trace", reported(&Resolvent::trace), Released())
      .def("logdet", reported(&Resolvent::logdet), Released())
      .def("quadratic_forms", reported<const Data&>(&Resolvent::quadratic_forms), "A"_a, Released())
      .def("loo_forms", reported(&Resolvent::loo_forms), Released())
      .def("loo_vectors", reported(&Resolvent::loo_vectors), Released())
      .def("without", &Resolvent::without, "rows"_a, Released())
      .def("with_rows", &Resolvent::with_rows, "X_new"_a, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
