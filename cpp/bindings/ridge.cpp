#include "rmtfast/ridge.hpp"

#include "common.hpp"
#include "grid_edge.hpp"
#include "solver_method.hpp"

#include "rmtfast/ridge_outputs.hpp"

namespace rmtfast::bindings {
namespace {

const Registration ridge_registration(Stage::models, [](py::module_& m) {
  m.def("require_streamable", &require_streamable, "order"_a);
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
      .def_readonly("best_z_by_output", &RidgeCurve::best_z_by_output)
      .def_readonly("best_mse", &RidgeCurve::best_mse)
      .def_readonly("best_mse_noise", &RidgeCurve::best_mse_noise)
      .def_property_readonly("method", [](const RidgeCurve& c) { return c.method; })
      .def_property_readonly("edge", [](const RidgeCurve& c) { return edge_name(c.edge); })
      .def_readonly("report", &RidgeCurve::report);
  py::class_<OutputErrors>(m, "OutputErrors")
      .def_readonly("mse", &OutputErrors::mse)
      .def_readonly("report", &OutputErrors::report);
  py::class_<OutputMinima>(m, "OutputMinima")
      .def_readonly("grid", &OutputMinima::grid)
      .def_readonly("z", &OutputMinima::z)
      .def_readonly("mse", &OutputMinima::mse)
      .def_property_readonly("edge",
                             [](const OutputMinima& minima) { return edge_names(minima.edge); })
      .def_readonly("report", &OutputMinima::report);
  py::class_<Ridge>(m, "Ridge")
      .def(py::init([](const Data& X, MatrixRef Y, bool fit_intercept, const Vector& weights,
                       const IndexVector& groups, Index gap, bool kernel, const Vector& factors,
                       bool classify, SolverMethod method) {
             const CoreCall call;
             return Ridge(X, Y,
                          {fit_intercept, weights, groups, gap, kernel, factors, classify, method});
           }),
           "X"_a, "Y"_a, "fit_intercept"_a, "sample_weight"_a, "groups"_a, "gap"_a,
           "precomputed_kernel"_a, "penalty_factors"_a, "classify"_a,
           "method"_a = SolverMethod::automatic)
      .def_property_readonly("method", &Ridge::method)
      .def_property_readonly("reductions", &Ridge::reductions)
      .def_property_readonly("fit_reads_rows", &Ridge::fit_reads_rows)
      .def_property_readonly("warnings", &Ridge::warnings)
      .def("path", py::overload_cast<const Ridge&, VectorRef, bool, bool>(&ridge_path), "z"_a,
           "keep_leverages"_a, "refine"_a, Released())
      .def("leave_one_out_after_path", &Ridge::leave_one_out_after_path, "z"_a, "tolerance"_a,
           Released())
      .def("decisions", &Ridge::decisions, "loo_scores"_a, Released())
      .def("error_rate", &Ridge::error_rate, "loo_scores"_a, Released())
      .def(
          "fit", [](const Ridge& ridge, const Vector& z) { return ridge.fit(z); }, "z"_a,
          Released())
      .def(
          "leave_one_out",
          [](const Ridge& ridge, const Vector& z) { return ridge.leave_one_out(z); }, "z"_a,
          Released())
      .def(
          "fit_each", [](const Ridge& ridge, const Vector& z) { return ridge.fit_each(z); }, "z"_a,
          Released())
      .def(
          "smoother",
          [](const Ridge& ridge, const Data& X_new, double z) {
            std::pair<Matrix, Report> result;
            result.first = ridge.smoother(X_new, z, &result.second);
            return result;
          },
          "X_new"_a, "z"_a, Released())
      .def("with_targets", &Ridge::with_targets, "Y"_a, Released())
      .def(
          "streamed_path",
          [](const Ridge& ridge, const Data& Y, const Vector& z) {
            return streamed_path(ridge, Y, z);
          },
          "Y"_a, "z"_a, Released())
      .def(
          "held_out_errors",
          [](const Ridge& ridge, const Data& Y, const Vector& z) {
            return held_out_errors(ridge, Y, z);
          },
          "Y"_a, "z"_a, Released())
      .def(
          "test_errors",
          [](const Ridge& ridge, const Data& Y, const IndexVector& rows, const Vector& weights,
             const Vector& z) { return test_errors(ridge, Y, rows, weights, z); },
          "Y"_a, "rows"_a, "weights"_a, "z"_a, Released())
      .def("output_minima", &output_minima, "Y"_a, Released())
      .def("without", &Ridge::without, "rows"_a, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
