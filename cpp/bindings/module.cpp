// The module itself, and its ties to the interpreter: BLAS, threads, progress and signals.
#include <algorithm>
#include <chrono>

#include "base/blas_threads.hpp"
#include "common.hpp"
#include "linalg/blas_table.hpp"

namespace rmtfast::bindings {
namespace {

using Binder = std::pair<Stage, void (*)(py::module_&)>;

std::vector<Binder>& binders() {
  static std::vector<Binder> all;
  return all;
}

// Returns (threads, progress callback or None). Never released: it must outlive the interpreter's
// shutdown.
py::handle settings_hook;

Execution python_execution() {
  using Clock = std::chrono::steady_clock;
  const auto settings = settings_hook().cast<py::tuple>();
  const auto listener = settings[1].is_none() ? nullptr : share(settings[1]);
  const auto poll = [listener, last = Clock::now()](const char* stage, Index done,
                                                    Index total) mutable {
    const bool shown = listener && stage;
    const bool milestone = shown && (done == 0 || done == total);
    if (!milestone && Clock::now() - last < std::chrono::milliseconds(100)) return;
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (shown) (*listener)(stage, done, total);
    if (shown || !listener || Clock::now() - last > std::chrono::milliseconds(200)) {
      last = Clock::now();
    }
  };
  return {settings[0].cast<int>(), poll};
}

void connect(const py::dict& routines, py::function settings) {
  linalg::BlasTable& table = linalg::blas_table();
#define RMTFAST_LOAD(name, family, T)                         \
  table.name = reinterpret_cast<linalg::fortran::family<T>*>( \
      routines[#name].cast<py::capsule>().get_pointer());
  RMTFAST_ROUTINES(RMTFAST_LOAD)
#undef RMTFAST_LOAD
  locate_blas_controls(reinterpret_cast<const void*>(table.dgemm));
  settings_hook = settings.release();
}

}  // namespace

Registration::Registration(Stage stage, void (*bind)(py::module_&)) {
  binders().emplace_back(stage, bind);
}

CoreCall::CoreCall() : execution_(python_execution()) {}

std::shared_ptr<py::object> share(py::object object) {
  return {new py::object(std::move(object)), [](py::object* held) {
            const py::gil_scoped_acquire gil;
            delete held;
          }};
}

PYBIND11_MODULE(_core, m) {
  m.attr("__version__") = RMTFAST_VERSION;
  m.def("connect", &connect, "routines"_a, "settings"_a);
  m.def("simd_level", &simd_level);
  py::class_<Report>(m, "Report")
      .def_readonly("converged", &Report::converged)
      .def_readonly("iterations", &Report::iterations)
      .def_readonly("residual", &Report::residual)
      .def_readonly("message", &Report::message)
      .def_readonly("warnings", &Report::warnings);
  std::stable_sort(binders().begin(), binders().end(),
                   [](const Binder& a, const Binder& b) { return a.first < b.first; });
  for (const Binder& binder : binders()) binder.second(m);
}

}  // namespace rmtfast::bindings
