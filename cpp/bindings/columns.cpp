// Passes over the samples that are made outside a fit.
#include "common.hpp"
#include "linalg/checks.hpp"
#include "linalg/column_moments.hpp"
#include "linalg/design.hpp"

namespace rmtfast::bindings {
namespace {

const Registration columns_registration(Stage::models, [](py::module_& m) {
  m.def(
      "multiply",
      [](const Data& X, MatrixRef B) {
        require(B.rows() == X.cols(), "X must have ", B.rows(), " columns, but has ", X.cols());
        return linalg::multiply(linalg::Design{X}, B);
      },
      "X"_a, "B"_a, Released());
  m.def(
      "column_moments",
      [](const Data& X, const Vector& weights) {
        linalg::ColumnMoments moments = linalg::column_moments(X, weights);
        return std::pair(std::move(moments.mean), std::move(moments.variance));
      },
      "X"_a, "sample_weight"_a, Released());
  m.def("standardised", &linalg::standardised, "X"_a, "centre"_a, "scale"_a);
  m.def(
      "require_finite_data", [](const Data& X) { linalg::require_finite_data("X", X); }, "X"_a,
      Released());
});

}  // namespace
}  // namespace rmtfast::bindings
