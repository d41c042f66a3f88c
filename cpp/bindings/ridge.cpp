#include "rmtfast/ridge.hpp"

#include "common.hpp"
#include "grid_edge.hpp"

namespace rmtfast::bindings {
namespace {

const Registration ridge_registration(Stage::models, [](py::module_& m) {
  py::class_<RidgeFit>(m, "RidgeFit")
      .def_readonly("coef", &RidgeFit::coef)
      .def_readonly("intercept", &RidgeFit::intercept)
      .def_readonly("report", &RidgeFit::report);
  py::class_<LeaveOneOut>(m, "LeaveOneOut")
      .def_readonly("scores", &LeaveOneOut::scores)
      .def_readonly("leverages", &LeaveOneOut::leverages)
      .def_readonly("report", &LeaveOneOut::report);
  py::class_<RidgeCurve>(m, "RidgeCurve")
      .def_readonly("z", &RidgeCurve::z)
      .def_readonly("train_mse", &RidgeCurve::train_mse)
      .def_readonly("gcv", &RidgeCurve::gcv)
      .def_readonly("dof", &RidgeCurve::dof)
      .def_readonly("loo_mse", &RidgeCurve::loo_mse)
      .def_readonly("loo_mse_by_output", &RidgeCurve::loo_mse_by_output)
      .def_readonly("best_z", &RidgeCurve::best_z)
      .def_readonly("best_mse", &RidgeCurve::best_mse)
      .def_property_readonly("edge", [](const RidgeCurve& c) { return edge_name(c.edge); })
      .def_readonly("report", &RidgeCurve::report);
  py::class_<Ridge>(m, "Ridge")
      .def(py::init([](const Data& X, MatrixRef Y, bool fit_intercept, const Vector& weights,
                       const IndexVector& groups, Index gap) {
             const CoreCall call;
             return Ridge(X, Y, {fit_intercept, weights, groups, gap});
           }),
           "X"_a, "Y"_a, "fit_intercept"_a, "sample_weight"_a, "groups"_a, "gap"_a = 0)
      .def_property_readonly("warnings", &Ridge::warnings)
      .def(
          "path", [](const Ridge& ridge, const Vector& z) { return ridge_path(ridge, z); }, "z"_a,
          Released())
      .def(
          "fit", [](const Ridge& ridge, const Vector& z) { return ridge.fit(z); }, "z"_a,
          Released())
      .def(
          "leave_one_out",
          [](const Ridge& ridge, const Vector& z) { return ridge.leave_one_out(z); }, "z"_a,
          Released())
      .def("smoother", &Ridge::smoother, "X_new"_a, "z"_a, Released())
      .def("without", &Ridge::without, "rows"_a, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
