#include "rmtfast/moments.hpp"

#include <pybind11/functional.h>

#include "common.hpp"

namespace rmtfast::bindings {
namespace {

using Sums = Moments::Sums;

void bind_moments(py::module_& m) {
  py::class_<Sums>(m, "Sums")
      .def(py::init<Index, double, Matrix, Matrix, Matrix, Matrix, Vector, double, double>(),
           "count"_a, "weight"_a, "x_mean"_a, "y_mean"_a, "gram"_a, "cross"_a, "squares"_a,
           "cancelled"_a, "cancelled_squares"_a)
      .def_readonly("count", &Sums::count)
      .def_readonly("weight", &Sums::weight)
      .def_readonly("x_mean", &Sums::x_mean)
      .def_readonly("y_mean", &Sums::y_mean)
      .def_readonly("gram", &Sums::gram)
      .def_readonly("cross", &Sums::cross)
      .def_readonly("squares", &Sums::squares)
      .def_readonly("cancelled", &Sums::cancelled)
      .def_readonly("cancelled_squares", &Sums::cancelled_squares);
  py::class_<Moments>(m, "Moments")
      .def(py::init<>())
      .def(py::init<Index, const Sums&>(), "label"_a, "sums"_a)
      .def_static(
          "of",
          [](const Data& X, MatrixRef Y, const Vector& weights, const IndexVector& labels) {
            return Moments(X, Y, {weights, labels});
          },
          "X"_a, "Y"_a, "sample_weight"_a, "labels"_a, Released())
      .def(
          "combined",
          [](Moments moments, const Moments& other, bool remove) {
            remove ? moments.remove(other) : moments.merge(other);
            return moments;
          },
          "other"_a, "remove"_a, Released())
      .def_property_readonly("labels", &Moments::labels)
      .def_property_readonly("shape", &Moments::shape)
      .def_property_readonly("count", &Moments::count)
      .def_property_readonly("weight", &Moments::weight)
      .def("of_class", &Moments::of_class, "label"_a)
      .def("relabelled", &Moments::relabelled, "labels"_a)
      .def("pooled", &Moments::pooled, Released())
      .def("with_one_hot_targets", &Moments::with_one_hot_targets, Released());
}

void bind_moment_ridge(py::module_& m) {
  py::class_<MomentRidge>(m, "MomentRidge")
      .def(py::init([](const Moments& moments, bool fit_intercept) {
             const CoreCall call;
             return MomentRidge(moments, fit_intercept);
           }),
           "moments"_a, "fit_intercept"_a)
      .def("fit", &MomentRidge::fit, "z"_a, Released())
      .def("path", py::overload_cast<VectorRef>(&MomentRidge::path, py::const_), "z"_a, Released())
      .def("path_by_batches",
           py::overload_cast<VectorRef, const MomentRidge::Pass&>(&MomentRidge::path, py::const_),
           "z"_a, "second_pass"_a, Released())
      .def("batch_sums", &MomentRidge::batch_sums, "X"_a, "Y"_a, "sample_weight"_a, "z"_a,
           Released())
      .def("leave_one_out", &MomentRidge::leave_one_out, "X"_a, "Y"_a, "sample_weight"_a, "z"_a,
           Released())
      .def("pack", &MomentRidge::pack)
      .def_static(
          "unpack",
          [](const std::vector<py::array_t<double>>& arrays) {
            std::vector<MatrixRef> packed;
            for (const auto& array : arrays) {
              if (array.ndim() != 2) throw py::value_error("packed must be what pack returned");
              packed.push_back(view_of<double>(array));
            }
            return MomentRidge::unpack(packed);
          },
          "packed"_a);
}

const Registration moments_registration(Stage::inputs, bind_moments);
const Registration moment_ridge_registration(Stage::functions, bind_moment_ridge);

}  // namespace
}  // namespace rmtfast::bindings
