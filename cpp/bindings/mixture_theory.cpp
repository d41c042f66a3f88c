// Results go to Python as tuples, which costs least for small problems.
#include "common.hpp"
#include "grid_edge.hpp"
#include "rmtfast/confusion.hpp"
#include "rmtfast/equivalent.hpp"
#include "rmtfast/ridge_theory.hpp"

namespace rmtfast::bindings {
namespace {

template <class T>
auto fields(DeterministicEquivalent<T> r) {
  return std::tuple(std::move(r.z), std::move(r.delta), std::move(r.stieltjes), r.report);
}

template <class T>
std::pair<MatrixOf<T>, Report> matrix(const Mixture& mixture, T z) {
  EquivalentMatrix<T> result = equivalent_matrix(mixture, z);
  return {std::move(result.matrix), result.report};
}

const Registration theory_registration(Stage::functions, [](py::module_& m) {
  m.def(
      "deterministic_equivalent",
      [](const Mixture& mixture, const Vector& z, bool interpolate) {
        return fields(deterministic_equivalent(mixture, z, {interpolate}));
      },
      "mixture"_a, "z"_a, "interpolate"_a, Released());
  m.def(
      "complex_deterministic_equivalent",
      [](const Mixture& mixture, const VectorOf<Complex>& z) {
        return fields(complex_deterministic_equivalent(mixture, z));
      },
      "mixture"_a, "z"_a, Released());
  m.def("equivalent_matrix", &matrix<double>, "mixture"_a, "z"_a, Released());
  m.def("complex_equivalent_matrix", &matrix<Complex>, "mixture"_a, "z"_a, Released());
  m.def(
      "ridge_theory",
      [](const Mixture& mixture, const Vector& z, Matrix targets, bool fit_intercept,
         bool fixed_counts, bool interpolate) {
        RidgeTheory r = ridge_theory(
            mixture, z, {std::move(targets), fit_intercept, fixed_counts, interpolate});
        return std::tuple(r.z, r.targets, r.delta, std::move(r.score_mean), std::move(r.score_cov),
                          r.train_mse, r.test_mse, r.dof, r.report);
      },
      "mixture"_a, "z"_a, "targets"_a, "fit_intercept"_a, "fixed_counts"_a, "interpolate"_a,
      Released());
  m.def(
      "best_ridge",
      [](const Mixture& mixture, const Vector& z, const Vector& test_mse, Matrix targets,
         bool fit_intercept, bool fixed_counts) {
        const BestRidge best =
            best_ridge(mixture, z, test_mse, {std::move(targets), fit_intercept, fixed_counts});
        return std::tuple(best.z, best.test_mse, edge_name(best.edge), best.report);
      },
      "mixture"_a, "z"_a, "test_mse"_a, "targets"_a, "fit_intercept"_a, "fixed_counts"_a,
      Released());
  m.def("gaussian_confusion", &gaussian_confusion, "means"_a, "covariances"_a, "targets"_a,
        "seed"_a = 0, Released());
});

}  // namespace
}  // namespace rmtfast::bindings
