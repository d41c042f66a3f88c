// Predictions, probabilities, and the estimators' choice of z.
#include "rmtfast/head.hpp"

#include "common.hpp"
#include "grid_edge.hpp"
#include "rmtfast/grid.hpp"

namespace rmtfast::bindings {
namespace {

const Registration head_registration(Stage::functions, [](py::module_& m) {
  m.def(
      "multiply", [](const Data& X, MatrixRef B) { return predict(X, B); }, "X"_a, "B"_a,
      Released());
  m.def(
      "log_probabilities",
      [](MatrixRef scores, bool softmax) {
        return log_probabilities(scores, softmax ? Link::softmax : Link::logistic);
      },
      "scores"_a, "softmax"_a, Released());
  m.def(
      "calibrate",
      [](MatrixRef scores, const IndexVector& labels, const Vector& weights) {
        const Calibration found = calibrate(scores, labels, weights);
        return std::tuple(found.slope, found.offsets, found.report);
      },
      "scores"_a, "labels"_a, "weights"_a, Released());
  m.def(
      "calibrated",
      [](MatrixRef scores, double slope, const Vector& offsets) {
        return log_probabilities(scores, Calibration{slope, offsets});
      },
      "scores"_a, "slope"_a, "offsets"_a, Released());
  m.def(
      "counted_classes",
      [](MatrixRef logs, const IndexVector& labels, const Vector& weights,
         const IndexVector& groups, bool calibrated_ridge) {
        return counted_classes(logs, labels, {weights, groups, calibrated_ridge});
      },
      "logs"_a, "labels"_a, "weights"_a, "groups"_a, "calibrated_ridge"_a, Released());
  m.def(
      "lone_rows",
      [](const IndexVector& labels, const Vector& weights) {
        const LoneRows found = lone_rows(labels, weights);
        return std::tuple(found.rows, found.can_choose_z, found.report);
      },
      "labels"_a, "weights"_a);

  m.def(
      "explore_grid",
      [](VectorRef first, const py::function& rate) {
        explore_grid(first, [&](const Vector& z) {
          const auto [scores, losses] = rate(Vector(z)).cast<std::pair<Matrix, Matrix>>();
          return Ratings{scores, losses};
        });
      },
      "first"_a, "rate"_a);
  m.def(
      "choose_on_grid",
      [](VectorRef z, const Matrix& scores, const std::optional<Matrix>& losses) {
        const GridChoice choice = choose_on_grid(z, {scores, losses.value_or(Matrix())});
        return std::pair(choice.best, edge_names(choice.edge));
      },
      "z"_a, "scores"_a, "losses"_a);
});

}  // namespace
}  // namespace rmtfast::bindings
