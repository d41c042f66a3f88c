#include "rmtfast/robust_path.hpp"

#include "common.hpp"
#include "grid_edge.hpp"
#include "solver_method.hpp"

namespace rmtfast::bindings {
namespace {

using HeldLoss = std::shared_ptr<Loss>;

void bind_robust_results(py::module_& m) {
  py::class_<RobustFit>(m, "RobustFit")
      .def_readonly("z", &RobustFit::z)
      .def_readonly("coef", &RobustFit::coef)
      .def_readonly("intercept", &RobustFit::intercept)
      .def_readonly("scores", &RobustFit::scores)
      .def_readonly("loo_scores", &RobustFit::loo_scores)
      .def_readonly("loo_decisions", &RobustFit::loo_decisions)
      .def_readonly("kappa", &RobustFit::kappa)
      .def_readonly("leverage", &RobustFit::leverage)
      .def_readonly("doubtful_samples", &RobustFit::doubtful_samples)
      .def_readonly("train_loss", &RobustFit::train_loss)
      .def_readonly("loo_loss", &RobustFit::loo_loss)
      .def_readonly("loo_error_rate", &RobustFit::loo_error_rate)
      .def_readonly("doubtful", &RobustFit::doubtful)
      .def_readonly("refitted", &RobustFit::refitted)
      .def_readonly("report", &RobustFit::report);
  py::class_<RobustPath>(m, "RobustPath")
      .def_readonly("fits", &RobustPath::fits)
      .def_readonly("best", &RobustPath::best)
      .def_property_readonly("edge", [](const RobustPath& path) { return edge_name(path.edge); })
      .def_readonly("report", &RobustPath::report);
  py::class_<RobustFits>(m, "RobustFits")
      .def_readonly("coefficients", &RobustFits::coefficients)
      .def_readonly("report", &RobustFits::report);
}

void bind_robust(py::module_& m) {
  py::class_<RobustOptions>(m, "RobustOptions")
      .def(py::init<bool, Vector, Index, bool, IndexVector, Index, Vector, SolverMethod, double>(),
           "fit_intercept"_a, "sample_weight"_a, "max_iterations"_a, "mixed_precision"_a,
           "groups"_a, "gap"_a, "penalty_factors"_a, "method"_a = SolverMethod::automatic,
           "tolerance"_a = 0.0);
  py::class_<Robust>(m, "Robust")
      .def_static(
          "regressor",
          [](const Data& X, MatrixRef Y, const HeldLoss& loss, const RobustOptions& options) {
            return Robust(X, Y, loss, options);
          },
          "X"_a, "Y"_a, "loss"_a, "options"_a, Released())
      .def_static(
          "classifier",
          [](const Data& X, const IndexVector& labels, const HeldLoss& loss,
             const RobustOptions& options) { return Robust::classifier(X, labels, loss, options); },
          "X"_a, "labels"_a, "loss"_a, "options"_a, Released())
      .def("path", py::overload_cast<const Robust&, VectorRef>(&robust_path), "z"_a, Released())
      .def("fits", &Robust::fits, "z"_a, "start"_a, Released())
      .def("leave_one_out", &Robust::leave_one_out, "z"_a, Released())
      .def("influence", &Robust::influence, "z"_a, Released())
      .def("loo_coefficients", &Robust::loo_coefficients, "z"_a, "rows"_a, Released())
      .def("grid", &Robust::grid, Released())
      .def_property_readonly("method", &Robust::method);
  m.def(
      "class_fits",
      [](const Data& X, const IndexVector& labels, Index classes, const HeldLoss& loss, VectorRef z,
         const RobustOptions& options) { return class_fits(X, labels, classes, loss, z, options); },
      "X"_a, "labels"_a, "classes"_a, "loss"_a, "z"_a, "options"_a, Released());
  m.def(
      "huber_threshold",
      [](const Data& X, VectorRef y, const RobustOptions& options) {
        std::pair<double, Report> result;
        result.first = huber_threshold(X, y, options, &result.second);
        return result;
      },
      "X"_a, "y"_a, "options"_a, Released());
  m.def("robust_scale", &robust_scale, "values"_a, "weights"_a);
  m.def(
      "least_huber_scale",
      [](const Vector& y, const Vector& weights, const Vector& grid, const py::function& held_out) {
        return least_huber_scale(y, weights, grid, [&](double z, double threshold) {
          return held_out(z, threshold).cast<std::optional<std::pair<Vector, Vector>>>();
        });
      },
      "y"_a, "weights"_a, "grid"_a, "held_out"_a);
}

const Registration robust_registration(Stage::models, [](py::module_& m) {
  bind_robust_results(m);
  bind_robust(m);
});

}  // namespace
}  // namespace rmtfast::bindings
