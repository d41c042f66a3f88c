#include "rmtfast/row_passes.hpp"

#include "common.hpp"

namespace rmtfast::bindings {
namespace {

// A Pass as plain values, which pickle.
using PassValues = std::tuple<IndexVector, Vector, int, bool>;

// Calls the methods of a Python object.
class PythonPasses : public RowPasses {
 public:
  explicit PythonPasses(py::object passes) : passes_(share(std::move(passes))) {}

  Matrix slopes(const Pass& pass, const Matrix& fits) override {
    const py::gil_scoped_acquire held;
    const PassValues values{pass.folds, pass.damping, static_cast<int>(pass.moments),
                            pass.in_float};
    return passes_->attr("slopes")(values, fits).cast<Matrix>();
  }
  Matrix hessian_times(const Matrix& directions) override {
    const py::gil_scoped_acquire held;
    return passes_->attr("hessian_times")(directions).cast<Matrix>();
  }
  Matrix sampled_grams(const Vector& thresholds) override {
    const py::gil_scoped_acquire held;
    return passes_->attr("sampled_grams")(thresholds).cast<Matrix>();
  }
  void hold_out(double z, Index fold, const Matrix& coefficients) override {
    const py::gil_scoped_acquire held;
    passes_->attr("hold_out")(z, fold, coefficients);
  }

 private:
  std::shared_ptr<py::object> passes_;
};

struct PassesHolder {
  PythonPasses passes;
};
struct PythonRobust : PassesHolder, ChunkedRobust {
  PythonRobust(PythonPasses given, const RowSummary& summary, Index max_iterations)
      : PassesHolder{std::move(given)}, ChunkedRobust(summary, passes, max_iterations) {}
};

void bind_row_chunk(py::module_& m) {
  using Curvature = RowChunk::Curvature;
  py::class_<Curvature>(m, "Curvature")
      .def_property_readonly(
          "nbytes", [](const Curvature& c) { return 4 * c.floats.size() + 8 * c.doubles.size(); })
      .def(py::pickle([](const Curvature& c) { return std::pair(c.floats, c.doubles); },
                      [](std::pair<MatrixOf<float>, Matrix> state) {
                        return Curvature{std::move(state.first), std::move(state.second)};
                      }));
  py::class_<RowChunk>(m, "RowChunk")
      .def(py::init<Data, VectorRef, Vector, const IndexVector&, std::shared_ptr<Loss>, Vector,
                    const Matrix&, bool>(),
           "X"_a, "y"_a, "shares"_a, "folds"_a, "loss"_a, "mean"_a, "fold_shares"_a,
           "fit_intercept"_a)
      .def(
          "slopes",
          [](const RowChunk& chunk, const PassValues& values, MatrixRef fits) {
            const auto& [folds, damping, moments, in_float] = values;
            return chunk.slopes({folds, damping, static_cast<Pass::Moments>(moments), in_float},
                                fits);
          },
          "request"_a, "fits"_a, Released())
      .def("hessian_times", &RowChunk::hessian_times, "curvature"_a, "directions"_a, Released())
      .def("sampled_grams", &RowChunk::sampled_grams, "curvature"_a, "thresholds"_a, Released());
}

void bind_chunked_robust(py::module_& m) {
  m.attr("CHUNK_FOLDS") = kChunkFolds;
  m.def("covariance_pays", &covariance_pays, "rows"_a, "cols"_a, "entries"_a);
  m.def("fold_shifts", &fold_shifts, "loss"_a, "fold_shares"_a);
  py::class_<RowSummary>(m, "RowSummary")
      .def(py::init<std::shared_ptr<Loss>, bool, Index, double, Index, bool, Vector, Vector, Matrix,
                    Vector, Matrix, Vector, Vector>(),
           "loss"_a, "fit_intercept"_a, "rows"_a, "entries"_a, "chunks"_a, "single_precision"_a,
           "mean"_a, "variances"_a, "covariance"_a, "class_shares"_a, "fold_shares"_a, "targets"_a,
           "target_weights"_a);
  py::class_<PythonRobust>(m, "ChunkedRobust")
      .def(py::init([](const RowSummary& summary, py::object passes, Index max_iterations) {
             PythonPasses held(std::move(passes));
             const CoreCall call;
             return std::make_unique<PythonRobust>(std::move(held), summary, max_iterations);
           }),
           "summary"_a, "passes"_a, "max_iterations"_a)
      .def("path", &PythonRobust::path, "z"_a, Released())
      .def("fit", &PythonRobust::fit, "z"_a, "start"_a, Released())
      .def("leave_one_out", &PythonRobust::leave_one_out, "z"_a, Released())
      .def("hold_out_roughly", &PythonRobust::hold_out_roughly, "z"_a, Released())
      .def("grid", &PythonRobust::grid, Released());
}

const Registration row_passes_registration(Stage::functions, [](py::module_& m) {
  bind_row_chunk(m);
  bind_chunked_robust(m);
});

}  // namespace
}  // namespace rmtfast::bindings
