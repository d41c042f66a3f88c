#include "rmtfast/confusion.hpp"

#include "common.hpp"

namespace rmtfast::bindings {
namespace {

const Registration confusion_registration(Stage::functions, [](py::module_& m) {
  m.def("gaussian_confusion", &gaussian_confusion, "means"_a, "covariances"_a, "targets"_a,
        "seed"_a = 0, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
