#include "rmtfast/robust_path.hpp"

#include "common.hpp"
#include "grid_edge.hpp"
#include "sample/robust/huber_threshold.hpp"

namespace rmtfast::bindings {
namespace {

RobustOptions make_options(bool fit_intercept, Vector sample_weight, Index max_iterations,
                           bool mixed_precision, IndexVector groups, Index gap) {
  return {fit_intercept,   std::move(sample_weight), max_iterations,
          mixed_precision, std::move(groups),        gap};
}

// Issues an AccuracyWarning. Needs the GIL.
void warn_from_robust(const std::string& message) {
  py::module_::import("rmtfast._errors").attr("warn_accuracy")(message);
}

// The warnings are those of robust_fit at the same z, so only a failure is passed on.
Matrix loo_coefficients_or_warning(const Data& X, VectorRef y, const Loss& loss, double z,
                                   const IndexVector& rows, const RobustOptions& options,
                                   MatrixRef start) {
  Report report;
  Matrix coefs = robust_loo_coefficients(X, y, loss, z, rows, options, start, &report);
  const py::gil_scoped_acquire gil;
  if (!report.converged)
    warn_from_robust("the held-out coefficients are inexact: " + report.message);
  return coefs;
}

double huber_threshold_or_warning(const Data& X, VectorRef y, const RobustOptions& options) {
  Report report;
  const double threshold = huber_threshold(X, y, options, &report);
  if (!report.converged) report.warnings.push_back(report.message);
  const py::gil_scoped_acquire gil;
  for (const std::string& reason : report.warnings)
    warn_from_robust("Huber's threshold may be too large, as its search ended early: " + reason);
  return threshold;
}

const Registration robust_path_registration(Stage::functions, [](py::module_& m) {
  py::class_<RobustOptions>(m, "RobustOptions")
      .def(py::init(&make_options), "fit_intercept"_a, "sample_weight"_a, "max_iterations"_a,
           "mixed_precision"_a = true, "groups"_a = IndexVector(), "gap"_a = 0);
  py::class_<RobustFit>(m, "RobustFit")
      .def_readonly("z", &RobustFit::z)
      .def_readonly("coef", &RobustFit::coef)
      .def_readonly("intercept", &RobustFit::intercept)
      .def_readonly("scores", &RobustFit::scores)
      .def_readonly("alo_scores", &RobustFit::alo_scores)
      .def_readonly("kappa", &RobustFit::kappa)
      .def_readonly("leverage", &RobustFit::leverage)
      .def_readonly("doubtful_samples", &RobustFit::doubtful_samples)
      .def_readonly("train_loss", &RobustFit::train_loss)
      .def_readonly("alo_loss", &RobustFit::alo_loss)
      .def_readonly("alo_error_rate", &RobustFit::alo_error_rate)
      .def_readonly("doubtful", &RobustFit::doubtful)
      .def_readonly("report", &RobustFit::report);
  py::class_<RobustPath>(m, "RobustPath")
      .def_readonly("fits", &RobustPath::fits)
      .def_readonly("best", &RobustPath::best)
      .def_readonly("votes", &RobustPath::votes)
      .def_property_readonly("edge", [](const RobustPath& path) { return edge_name(path.edge); })
      .def_readonly("report", &RobustPath::report);
  py::class_<RobustFits>(m, "RobustFits")
      .def_readonly("coef", &RobustFits::coef)
      .def_readonly("intercept", &RobustFits::intercept)
      .def_readonly("scores", &RobustFits::scores)
      .def_readonly("report", &RobustFits::report);
  m.def("robust_path", &robust_path, "X"_a, "Y"_a, "loss"_a, "z"_a, "options"_a, Released());
  m.def("robust_fit", &robust_fit, "X"_a, "Y"_a, "loss"_a, "z"_a, "options"_a, "start"_a,
        Released());
  m.def("robust_fits", &robust_fits, "X"_a, "y"_a, "loss"_a, "z"_a, "options"_a, Released());
  m.def("robust_grid", &robust_grid, "X"_a, "Y"_a, "loss"_a, "options"_a, Released());
  m.def("robust_loo_coefficients", &loo_coefficients_or_warning, "X"_a, "y"_a, "loss"_a, "z"_a,
        "rows"_a, "options"_a, "start"_a, Released());
  m.def("huber_threshold", &huber_threshold_or_warning, "X"_a, "y"_a, "options"_a, Released());
  m.def(
      "least_huber_scale",
      [](const Vector& y, const Vector& weights, const Vector& grid, const py::function& held_out) {
        return robust::least_huber_scale(y, weights, grid, [&](double z, double threshold) {
          return held_out(z, threshold).cast<std::optional<std::pair<Vector, Vector>>>();
        });
      },
      "y"_a, "weights"_a, "grid"_a, "held_out"_a);
  m.def("robust_scale", &robust_scale, "values"_a, "weights"_a, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
