#include "rmtfast/robust_theory.hpp"

#include "common.hpp"
#include "grid_edge.hpp"

namespace rmtfast::bindings {
namespace {

RobustTheory solve(const Mixture& mixture, const Loss& loss, const Targets& targets, VectorRef z,
                   bool fit_intercept, Index max_iterations) {
  RobustTheoryOptions options;
  options.fit_intercept = fit_intercept;
  options.max_iterations = max_iterations;
  return robust_theory(mixture, loss, targets, z, options);
}

const Registration targets_registration(Stage::inputs, [](py::module_& m) {
  py::class_<Noise>(m, "Noise")
      .def(py::init<double, double, double, double, double>(), "scale"_a, "df"_a = Noise().df,
           "outlier_fraction"_a = 0.0, "outlier_scale"_a = 0.0, "outlier_mean"_a = 0.0)
      .def("validate", [](const Noise& noise) { validate(noise); });
  py::class_<LinearTargets>(m, "LinearTargets")
      .def(py::init<Vector, Noise, double>(), "coef"_a, "noise"_a, "intercept"_a)
      .def("validate", [](const LinearTargets& targets, Index p) { validate(targets, p); }, "p"_a);
});

const Registration robust_theory_registration(Stage::functions, [](py::module_& m) {
  py::class_<HeadQuality>(m, "HeadQuality")
      .def_readonly("score_mean", &HeadQuality::score_mean)
      .def_readonly("score_std", &HeadQuality::score_std)
      .def_readonly("test_loss", &HeadQuality::test_loss)
      .def_readonly("error_rate", &HeadQuality::error_rate)
      .def_readonly("excess_mse", &HeadQuality::excess_mse)
      .def_readonly("coef_error", &HeadQuality::coef_error);
  py::class_<RobustTheory, HeadQuality>(m, "RobustTheory")
      .def_readonly("z", &RobustTheory::z)
      .def_readonly("kappa", &RobustTheory::kappa)
      .def_readonly("eta", &RobustTheory::eta)
      .def_readonly("theta", &RobustTheory::theta)
      .def_readonly("rho", &RobustTheory::rho)
      .def_readonly("train_score_mean", &RobustTheory::train_score_mean)
      .def_readonly("train_score_std", &RobustTheory::train_score_std)
      .def_readonly("intercept", &RobustTheory::intercept)
      .def_readonly("train_loss", &RobustTheory::train_loss)
      .def_readonly("train_error_rate", &RobustTheory::train_error_rate)
      .def_readonly("best_z", &RobustTheory::best_z)
      .def_property_readonly("edge", [](const RobustTheory& r) { return edge_name(r.edge); })
      .def_readonly("report", &RobustTheory::report);
  m.def("robust_theory", &solve, "mixture"_a, "loss"_a, "targets"_a, "z"_a, "fit_intercept"_a,
        "max_iterations"_a, Released());
  m.def("robust_coef_mean", &robust_coef_mean, "mixture"_a, "targets"_a, "z"_a, "eta"_a, "theta"_a,
        "fit_intercept"_a, Released());
  m.def("robust_coef_cov", &robust_coef_cov, "mixture"_a, "z"_a, "theta"_a, "rho"_a, Released());
  m.def("score_covariances", &score_covariances, "mixture"_a, "coef"_a, Released());
  m.def("head_quality", &head_quality, "mixture"_a, "loss"_a, "targets"_a, "coef"_a, "intercept"_a,
        Released());
});

}  // namespace
}  // namespace rmtfast::bindings
