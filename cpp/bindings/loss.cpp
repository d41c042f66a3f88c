#include "rmtfast/loss.hpp"

#include <algorithm>

#include "common.hpp"

namespace rmtfast::bindings {
namespace {

using Array = py::array_t<double, py::array::c_style | py::array::forcecast>;

// A loss given by a Python function of (order of derivative, y, scores).
class PythonLoss : public Loss {
 public:
  PythonLoss(Traits traits, py::function function)
      : Loss(std::move(traits)), function_(share(std::move(function))) {}

  void evaluate(Index count, const double* y, const double* score, double* value, double* first,
                double* second) const override {
    const py::gil_scoped_acquire gil;
    double* const outputs[] = {value, first, second};
    for (int order = 0; order < 3; ++order) {
      if (!outputs[order]) continue;
      const Array result = (*function_)(order, Array(count, y), Array(count, score));
      if (result.size() != count) throw py::value_error("a loss must return one value per score");
      std::copy_n(result.data(), count, outputs[order]);
    }
  }

 private:
  std::shared_ptr<py::object> function_;
};

// pybind11 holds no pointers to const. No method of Loss modifies it.
using Held = std::shared_ptr<Loss>;
Held held(const LossPtr& loss) { return std::const_pointer_cast<Loss>(loss); }

Held custom_loss(std::string name, bool margin, bool differentiable, std::vector<double> kinks,
                 py::function function) {
  const auto kind = margin ? Loss::Kind::margin : Loss::Kind::regression;
  return std::make_shared<PythonLoss>(
      Loss::Traits{std::move(name), kind, differentiable, std::move(kinks)}, std::move(function));
}

Vector evaluate(const Loss& loss, int order, const Vector& y, const Vector& score) {
  if (y.size() != score.size()) throw py::value_error("y and score must have the same length");
  Vector out(y.size());
  const auto output = [&](int wanted) { return order == wanted ? out.data() : nullptr; };
  loss.evaluate(y.size(), y.data(), score.data(), output(0), output(1), output(2));
  return out;
}

std::pair<Vector, Vector> solve_xi(const Loss& loss, VectorRef u, VectorRef kappa, VectorRef y,
                                   bool with_slope) {
  Proximal result = xi(loss, u, kappa, y, with_slope);
  return {std::move(result.xi), std::move(result.slope)};
}

const Registration loss_registration(Stage::basics, [](py::module_& m) {
  m.attr("HUBER_THRESHOLD") = kHuberThreshold;
  py::class_<Loss, Held>(m, "Loss")
      .def_static("logistic", [] { return held(logistic_loss()); })
      .def_static("exponential", [] { return held(exponential_loss()); })
      .def_static("hinge", [] { return held(hinge_loss()); })
      .def_static("squared_hinge", [] { return held(squared_hinge_loss()); })
      .def_static("squared", [] { return held(squared_loss()); })
      .def_static("poisson", [] { return held(poisson_loss()); })
      .def_static("softmax", [] { return held(softmax_loss()); })
      .def_static("absolute", [] { return held(absolute_loss()); })
      .def_static(
          "huber", [](double threshold) { return held(huber_loss(threshold)); }, "threshold"_a)
      .def_static("custom", &custom_loss, "name"_a, "margin"_a, "differentiable"_a, "kinks"_a,
                  "function"_a)
      .def_property_readonly("name", [](const Loss& loss) { return loss.traits().name; })
      .def_property_readonly("is_margin", &Loss::is_margin)
      .def_property_readonly("differentiable",
                             [](const Loss& loss) { return loss.traits().differentiable; })
      .def("kinks", &Loss::kinks, "y"_a)
      .def("evaluate", &evaluate, "order"_a, "y"_a, "score"_a, Released())
      .def("derivative_mismatch", &derivative_mismatch, "y"_a, "centre"_a, "reach"_a, Released())
      .def("xi", &solve_xi, "u"_a, "kappa"_a, "y"_a, "with_slope"_a, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
