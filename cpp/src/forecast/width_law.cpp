#include "forecast/width_law.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/blas.hpp"
#include "linalg/lapack.hpp"

namespace rmtfast::sample {

WidthLaw::WidthLaw(const Pilot& pilot, double pilot_width, double z)
    : pilot_(pilot), pilot_width_(pilot_width), z_(z), weights_(Vector::Zero(pilot.directions())) {
  double rank = 0;
  for (Index j = 0; j < pilot.directions(); ++j) {
    const double eigenvalue = pilot.eigenvalues()[j];
    if (eigenvalue == 0) continue;
    const double kept = eigenvalue / (eigenvalue + z), shrunk = z / (eigenvalue + z);
    weights_[j] = kept * shrunk;
    rank += 1, d1_ += kept, d2_ += kept * kept, spare_ += shrunk, h_ += shrunk * shrunk;
  }
  const double unused = std::max(0.0, pilot_width - rank);
  spare_ += unused, h_ += unused;
  noise_trace_ = weights_.dot(pilot.targets().rowwise().squaredNorm());
}

bool WidthLaw::from_kernel() const { return std::isinf(pilot_width_); }

double WidthLaw::matching_z(double width) const {
  return z_ * (width - d1_) / (from_kernel() ? 1 : spare_);
}

double WidthLaw::noise_share(double width) const {
  if (from_kernel()) return 1 / (width - d2_);
  const double excess = spare_ * spare_ / h_;  // p − D₂
  return (excess / (width - pilot_width_ + excess) - 1) / h_;
}

Matrix WidthLaw::noise_factor() const {
  const Matrix weighted = weights_.asDiagonal() * pilot_.targets();
  return linalg::semidefinite_factor(linalg::product(pilot_.targets().transpose(), weighted));
}

// With M = I − H = λG, this is (M − M²)_ii/M_ii², and (M²)_ii = (1 + γ_i)M_ii².
double WidthLaw::row_factor(const PilotPanel& panel, Index i) {
  return std::max(0.0, 1 / panel.slack[i] - 1 - panel.gamma[i]);
}

}  // namespace rmtfast::sample
