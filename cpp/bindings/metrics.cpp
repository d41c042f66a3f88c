#include "rmtfast/metrics.hpp"

#include "common.hpp"

namespace rmtfast::bindings {
namespace {

const Registration metrics_registration(Stage::functions, [](py::module_& m) {
  m.def(
      "require_metric",
      [](const std::string& metric, bool classification) {
        require_metric(metric_named(metric), classification);
      },
      "metric"_a, "classification"_a);
  m.def(
      "judge_classes",
      [](const std::string& metric, MatrixRef scores, const IndexVector& labels,
         const Vector& weights) {
        Judgement found = judge_classes(metric_named(metric), scores, labels, weights);
        return std::pair(found.value, std::move(found.terms));
      },
      "metric"_a, "scores"_a, "labels"_a, "weights"_a, Released());
  m.def(
      "judge_numbers",
      [](const std::string& metric, MatrixRef predictions, MatrixRef Y, const Vector& weights) {
        Judgement found = judge_numbers(metric_named(metric), predictions, Y, weights);
        return std::pair(found.value, std::move(found.terms));
      },
      "metric"_a, "predictions"_a, "Y"_a, "weights"_a, Released());
  m.def(
      "telling_metric",
      [](const IndexVector& labels, const Vector& weights, MatrixRef scores) {
        return name_of(telling_metric(labels, weights, scores));
      },
      "labels"_a, "weights"_a, "scores"_a, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
