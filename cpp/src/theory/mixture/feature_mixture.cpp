#include "rmtfast/feature_mixture.hpp"

#include <algorithm>

#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "layer/hermite_series.hpp"
#include "linalg/blas.hpp"
#include "theory/mixture/structure.hpp"

namespace rmtfast {
namespace {

// Replaces the mean and the lower triangle of the covariance of u with those of σ(u).
void activate_moments(const GaussianResponse& response, View<double> mean, Matrix& covariance,
                      Progress& progress) {
  const Index p = covariance.rows();
  std::vector<Unit> units;
  for (Index i = 0; i < p; ++i) units.push_back({mean(i, 0), std::sqrt(covariance(i, i))});
  double largest = 0;
  for (Index j = 0; j < p; ++j) {
    for (Index i = j + 1; i < p; ++i) {
      const double both = units[i].spread * units[j].spread;
      covariance(i, j) = both > 0 ? std::clamp(covariance(i, j) / both, -1.0, 1.0) : 0;
      largest = std::max(largest, std::abs(covariance(i, j)));
    }
  }

  const double needed =
      1 + std::log(HermiteSeries::kTolerance) / std::log(std::min(largest, 0.999));
  const Index terms = std::min(response.cheap_terms(mean.eigen().cwiseAbs().maxCoeff() == 0),
                               static_cast<Index>(needed));
  HermiteSeries series(terms, p);
  Vector deviations(p);
  parallel_for(p, 64, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      mean(i, 0) = response.mean(units[i]);
      covariance(i, i) = std::max(0.0, response.covariance(units[i], units[i], 1));
      deviations[i] = std::sqrt(covariance(i, i));
      series.expand(i, response, units[i], deviations[i]);
    }
  });

  constexpr Index batch = 128;
  for (Index first = 0; first < p; first += batch) {
    const Index count = std::min(batch, p - first);
    parallel_for(count, 1 + 2048 / (p - first), [&](Index begin, Index end) {
      for (Index j = first + begin; j < first + end; ++j) {
        for (Index i = j + 1; i < p; ++i) {
          const double r = covariance(i, j), both = deviations[i] * deviations[j];
          const std::optional<double> sum = both > 0 ? series.correlation(i, j, r) : 0.0;
          covariance(i, j) = sum ? *sum * both : response.covariance(units[i], units[j], r);
        }
      }
    });
    progress.advance(count);
  }
  linalg::mirror_lower(covariance);
}

}  // namespace

Mixture feature_mixture(const Layer& layer, const Mixture& inputs) {
  const Index k = inputs.classes(), p = layer.features();
  require(inputs.dimension() == layer.inputs(), "inputs must have the layer's ", layer.inputs(),
          " dimensions, but has ", inputs.dimension());
  require_memory(8.0 * p * ((3.0 * k + 2) * p + 2 * layer.inputs()),
                 join("the moments of ", p, " features"));
  const auto response = gaussian_response(layer.activation());
  const theory::Structure& structure = inputs.structure();
  const Matrix units = structure.to_basis(layer.weights().transpose());

  Matrix means = linalg::product(layer.weights(), inputs.means().transpose());
  means.colwise() += layer.bias();
  std::vector<Matrix> covariances;
  Progress progress("Passing moments through the layer", k * p);
  for (Index a = 0; a < k; ++a) {
    Matrix covariance = linalg::product(units.transpose(), structure.apply(a, units));
    require(covariance.allFinite() && means.col(a).allFinite(),
            "the moments of inputs overflow under the layer's weights: scale them down");
    covariance.diagonal() = covariance.diagonal().cwiseMax(0);
    activate_moments(*response, means.col(a), covariance, progress);
    covariances.push_back(std::move(covariance));
  }
  return Mixture::dense(means.transpose(), {covariances.begin(), covariances.end()},
                        inputs.counts())
      .with_estimated_from(inputs.estimated_from());
}

}  // namespace rmtfast
