#include "rmtfast/mixture.hpp"

#include "common.hpp"

namespace rmtfast::bindings {
namespace {

// `covariances` is an aligned (k, p, p) array in any order.
Mixture dense(MatrixRef means, const py::array_t<double>& covariances, Vector counts,
              double round_off) {
  if (covariances.ndim() != 3) throw py::value_error("covariances must have three dimensions");
  const auto stride = [&](int axis) { return covariances.strides(axis) / Index{sizeof(double)}; };
  std::vector<MatrixRef> views;
  for (Index a = 0; a < covariances.shape(0); ++a) {
    views.emplace_back(covariances.data() + a * stride(0), covariances.shape(1),
                       covariances.shape(2), stride(1), stride(2));
  }
  const CoreCall released;
  return Mixture::dense(means, views, std::move(counts), round_off);
}

const Registration mixture_registration(Stage::inputs, [](py::module_& m) {
  py::class_<Mixture>(m, "Mixture")
      .def_readonly_static("ROUND_OFF", &Mixture::kRoundOff)
      .def_static("dense", &dense, "means"_a, "covariances"_a, "counts"_a, "round_off"_a)
      .def_static("diagonal", &Mixture::diagonal, "means"_a, "variances"_a, "counts"_a, Released())
      .def_static("isotropic", &Mixture::isotropic, "means"_a, "variances"_a, "counts"_a,
                  Released())
      .def_static("shared", &Mixture::shared, "means"_a, "covariance"_a, "counts"_a, "scales"_a,
                  "round_off"_a, Released())
      .def_static("from_samples", &Mixture::from_samples, "X"_a, "labels"_a, "counts"_a, Released())
      .def("with_counts", &Mixture::with_counts, "counts"_a)
      .def("with_estimated_from", &Mixture::with_estimated_from, "samples"_a)
      .def("covariance", &Mixture::covariance, "a"_a)
      .def(
          "sample",
          [](const Mixture& mixture, std::uint64_t seed, std::uint64_t stream) {
            Mixture::Sample sample = mixture.sample(seed, stream);
            return std::pair(std::move(sample.X), std::move(sample.labels));
          },
          "seed"_a, "stream"_a = 0, Released())
      .def_property_readonly("kind",
                             [](const Mixture& mixture) {
                               const char* names[] = {"dense", "diagonal", "isotropic", "shared"};
                               return names[static_cast<int>(mixture.kind())];
                             })
      .def_property_readonly("means",
                             [](const Mixture& mixture) { return mixture.means().eigen(); })
      .def_property_readonly("counts", &Mixture::counts)
      .def_property_readonly("stored_covariances", &Mixture::stored_covariances)
      .def_property_readonly("scales", &Mixture::scales)
      .def_property_readonly("estimated_from", &Mixture::estimated_from);
});

}  // namespace
}  // namespace rmtfast::bindings
