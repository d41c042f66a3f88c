// What every binding file shares. A file adds itself to the module with
//
//   const Registration registration(Stage::functions, [](py::module_& m) {
//     m.def("name", &function, "X"_a, Released());
//   });
#pragma once

#include <pybind11/complex.h>
#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>

#include "rmtfast/execution.hpp"
#include "rmtfast/types.hpp"

namespace rmtfast::bindings {

namespace py = pybind11;
using namespace py::literals;

// A class is registered in an earlier stage than the signatures that mention it.
enum class Stage { basics, inputs, models, functions };

struct Registration {
  Registration(Stage stage, void (*bind)(py::module_&));
};

// While it lives, the GIL is released and the core has Python's thread count, progress and Ctrl-C.
class CoreCall {
 public:
  CoreCall();

 private:
  ScopedExecution execution_;
  py::gil_scoped_release release_;
  KeptThreads kept_;
};
using Released = py::call_guard<CoreCall>;

// A reference that may be copied and dropped without the GIL.
std::shared_ptr<py::object> share(py::object object);

// A one- or two-dimensional array, aligned and of type T, as a view. A vector is a column.
template <class T>
View<const T> view_of(const py::array& array) {
  constexpr Index size = sizeof(T);
  const bool matrix = array.ndim() == 2;
  return {static_cast<const T*>(array.data()), array.shape(0), matrix ? array.shape(1) : 1,
          array.strides(0) / size, matrix ? array.strides(1) / size : array.shape(0)};
}

}  // namespace rmtfast::bindings

// MatrixRef arguments take a float64 array in any order without a copy, for the length of the call.
template <>
struct pybind11::detail::type_caster<rmtfast::MatrixRef> {
  PYBIND11_TYPE_CASTER(rmtfast::MatrixRef, const_name("numpy.typing.ArrayLike"));

  bool load(handle source, bool) {
    held = array_t<double, array::forcecast | npy_api::NPY_ARRAY_ALIGNED_>::ensure(source);
    if (!held) return false;
    const auto values = reinterpret_borrow<array>(held);
    if (values.ndim() < 1 || values.ndim() > 2) return false;
    value = rmtfast::bindings::view_of<double>(values);
    return true;
  }

  object held;
};
