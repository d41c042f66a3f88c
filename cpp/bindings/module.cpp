// The module itself, and its ties to the interpreter: BLAS, threads, progress and signals.
#include <algorithm>
#include <chrono>
#include <optional>
#include <set>

#include "common.hpp"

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

// Python ends a daemon thread that asks for the GIL after shutdown has begun, which aborts the
// process if the thread is in the core. So before that, the core closes to all threads but the one
// that is exiting, and they leave it by SystemExit. The GIL guards all of this.
class Admission {
 public:
  Admission() {
    leave_if_closed();
    admitted().insert(thread_);
  }
  ~Admission() { admitted().erase(admitted().find(thread_)); }
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;

  void leave_if_closed() const {
    if (!exiting_thread_ || thread_ == *exiting_thread_) return;
    PyErr_SetNone(PyExc_SystemExit);
    throw py::error_already_set();
  }

  // Returns the other threads that are still in the core.
  static std::set<unsigned long> close() {
    exiting_thread_ = PyThread_get_thread_ident();
    std::set<unsigned long> others(admitted().begin(), admitted().end());
    others.erase(*exiting_thread_);
    return others;
  }

 private:
  static std::multiset<unsigned long>& admitted() {
    static std::multiset<unsigned long> threads;
    return threads;
  }

  static inline std::optional<unsigned long> exiting_thread_;
  const unsigned long thread_ = PyThread_get_thread_ident();
};

// The result is made and destroyed under the GIL.
Execution python_execution() {
  using Clock = std::chrono::steady_clock;
  const auto admission = std::make_shared<const Admission>();
  const auto settings = settings_hook().cast<py::tuple>();
  const auto listener = settings[1].is_none() ? nullptr : share(settings[1]);
  // Stages have their own clock, so that checks for signals between them do not crowd them out.
  const auto poll = [admission, listener, checked = Clock::now(), told = Clock::now()](
                        const char* stage, Index done, Index total) mutable {
    const bool shown = listener && stage;
    const bool milestone = shown && (done == 0 || done == total);
    Clock::time_point& last = shown ? told : checked;
    if (!milestone && Clock::now() - last < std::chrono::milliseconds(100)) return;
    const py::gil_scoped_acquire gil;
    admission->leave_if_closed();
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (shown) (*listener)(stage, done, total);
    checked = last = Clock::now();
  };
  return {settings[0].cast<int>(), poll};
}

// An empty factorisation, with room for integers of either width, shows which one `info` has.
void require_32_bit_integers(const py::capsule& dpotrf) {
  alignas(8) int order[2] = {0, 0}, stride[2] = {1, 1}, info[2] = {-1, -1};
  double unused = 1;
  using Cholesky = void(const char*, const int*, double*, const int*, int*, std::size_t);
  reinterpret_cast<Cholesky*>(dpotrf.get_pointer())("L", order, &unused, stride, info, 1);
  if (info[1] == -1) return;
  throw py::import_error(
      "rmtfast needs a SciPy whose BLAS takes 32-bit integers, but this one takes 64-bit ones: "
      "install SciPy from PyPI or conda-forge");
}

void connect(const py::dict& routines, py::function settings) {
  require_32_bit_integers(routines["dpotrf"].cast<py::capsule>());
  use_blas([&](const char* name) { return routines[name].cast<py::capsule>().get_pointer(); });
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

std::string code_name(Warning::Code code) {
  switch (code) {
#define RMTFAST_NAME(name)  \
  case Warning::Code::name: \
    return #name;
    RMTFAST_NAME(rounding)
    RMTFAST_NAME(grid_edge)
    RMTFAST_NAME(lone_rows)
    RMTFAST_NAME(centred_rows)
    RMTFAST_NAME(approximation)
    RMTFAST_NAME(not_converged)
    RMTFAST_NAME(out_of_reach)
    RMTFAST_NAME(dependent_rows)
    RMTFAST_NAME(wild_rows)
    RMTFAST_NAME(ambiguous)
#undef RMTFAST_NAME
  }
  return {};
}

// The core's own refusals say what they need. An allocation that simply fails says nothing.
void explain_failed_allocation(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::bad_alloc& error) {
    if (typeid(error) != typeid(std::bad_alloc)) throw;
    PyErr_SetString(PyExc_MemoryError,
                    "the process ran out of memory: free some, raise its limit, or use fewer rows "
                    "or columns");
  }
}

PYBIND11_MODULE(_core, m) {
  py::register_local_exception_translator(&explain_failed_allocation);
  m.attr("__version__") = RMTFAST_VERSION;
  m.def("connect", &connect, "routines"_a, "settings"_a);
  m.def("close_to_other_threads", &Admission::close);
  m.def("usable_cores", &usable_cores);
  m.def("blas_threads", &blas_threads);
  m.def("simd_level", &simd_level);
  py::class_<Warning>(m, "Warning")
      .def_property_readonly("code", [](const Warning& warning) { return code_name(warning.code); })
      .def_readonly("z", &Warning::z)
      .def_readonly("text", &Warning::text);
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
