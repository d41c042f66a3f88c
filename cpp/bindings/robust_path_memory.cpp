// Paths of convex losses that come near the limit of memory.
#include "common.hpp"
#include "sample/robust/path.hpp"

namespace rmtfast::bindings {
namespace {

const Registration robust_memory_registration(Stage::functions, [](py::module_& m) {
  m.def("frugal_robust_path", &robust::frugal_path, "X"_a, "Y"_a, "loss"_a, "z"_a, "options"_a,
        Released());
  m.def("require_room_for_path", &robust::require_room_for_path, "X"_a, "options"_a,
        "default_grid"_a, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
