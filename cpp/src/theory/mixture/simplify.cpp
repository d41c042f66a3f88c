#include "theory/mixture/simplify.hpp"

#include <limits>

#include "theory/mixture/structure.hpp"

namespace rmtfast::theory {

Mixture simplified(const Mixture& mixture) {
  if (mixture.kind() != Mixture::Kind::dense) return mixture;
  const Index k = mixture.classes(), p = mixture.dimension();
  const auto covariance = [&](Index a) {
    return mixture.stored_covariances().middleCols(a * p, p);
  };
  Index largest = 0;
  const Vector& traces = mixture.structure().traces();
  const Vector scales = traces / traces.maxCoeff(&largest);
  Matrix variances(k, p);
  bool diagonal = true, shared = true;
  for (Index a = 0; a < k; ++a) {
    const auto S = covariance(a);
    variances.row(a) = S.diagonal().cwiseMax(0);
    diagonal &= (S.array() != 0).count() == (S.diagonal().array() != 0).count();
    shared &= ((S - scales[a] * covariance(largest)).array().abs() <=
               16 * std::numeric_limits<double>::epsilon() * S.array().abs())
                  .all();
  }
  if (!diagonal && !shared) return mixture;
  const Mixture same =
      diagonal ? Mixture::diagonal(mixture.means(), variances, mixture.counts())
               : Mixture::shared(mixture.means(), covariance(largest), mixture.counts(), scales);
  // An eigendecomposition loses the variances of coordinates in very small units.
  const std::vector<bool> all(k, true);
  if (same.structure().rank(all, false) < mixture.structure().rank(all, false)) return mixture;
  return same.with_estimated_from(mixture.estimated_from());
}

}  // namespace rmtfast::theory
