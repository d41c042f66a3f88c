#include "common.hpp"
#include "grid_edge.hpp"
#include "rmtfast/softmax_path.hpp"

namespace rmtfast::bindings {
namespace {

Multiclass multiclass(bool softmax) {
  return softmax ? Multiclass::softmax : Multiclass::one_against_rest;
}

// Files register in the order of their names, so RobustOptions is known here.
const Registration softmax_registration(Stage::functions, [](py::module_& m) {
  py::class_<SoftmaxFit>(m, "SoftmaxFit")
      .def_readonly("z", &SoftmaxFit::z)
      .def_readonly("coef", &SoftmaxFit::coef)
      .def_readonly("intercept", &SoftmaxFit::intercept)
      .def_readonly("alo_scores", &SoftmaxFit::alo_scores)
      .def_readonly("train_loss", &SoftmaxFit::train_loss)
      .def_readonly("alo_loss", &SoftmaxFit::alo_loss)
      .def_readonly("alo_error_rate", &SoftmaxFit::alo_error_rate)
      .def_readonly("report", &SoftmaxFit::report);
  py::class_<SoftmaxPath>(m, "SoftmaxPath")
      .def_readonly("z", &SoftmaxPath::z)
      .def_readonly("train_loss", &SoftmaxPath::train_loss)
      .def_readonly("alo_loss", &SoftmaxPath::alo_loss)
      .def_readonly("alo_error_rate", &SoftmaxPath::alo_error_rate)
      .def_readonly("doubtful", &SoftmaxPath::doubtful)
      .def_readonly("starts", &SoftmaxPath::starts)
      .def_readonly("best", &SoftmaxPath::best)
      .def_property_readonly("edge", [](const SoftmaxPath& path) { return edge_name(path.edge); })
      .def_readonly("shift_factor", &SoftmaxPath::shift_factor)
      .def_readonly("shift_factors", &SoftmaxPath::shift_factors)
      .def_readonly("report", &SoftmaxPath::report);
  py::class_<SoftmaxFits>(m, "SoftmaxFits")
      .def_readonly("coefficients", &SoftmaxFits::coefficients)
      .def_readonly("report", &SoftmaxFits::report);
  m.def(
      "softmax_path",
      [](const Data& X, const IndexVector& labels, VectorRef z, const RobustOptions& options,
         bool softmax) { return softmax_path(X, labels, z, options, multiclass(softmax)); },
      "X"_a, "labels"_a, "z"_a, "options"_a, "softmax"_a, Released());
  m.def(
      "softmax_fit",
      [](const Data& X, const IndexVector& labels, double z, const RobustOptions& options,
         bool softmax, MatrixRef start, double shift_factor) {
        return softmax_fit(X, labels, z, options, multiclass(softmax), start, shift_factor);
      },
      "X"_a, "labels"_a, "z"_a, "options"_a, "softmax"_a, "start"_a, "shift_factor"_a, Released());
  m.def(
      "softmax_fits",
      [](const Data& X, const IndexVector& labels, VectorRef z, const RobustOptions& options,
         bool softmax, MatrixRef start) {
        return softmax_fits(X, labels, z, options, multiclass(softmax), start);
      },
      "X"_a, "labels"_a, "z"_a, "options"_a, "softmax"_a, "start"_a, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
