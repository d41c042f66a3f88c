// The density and the count of eigenvalues inside one band of the support.
#pragma once

#include "theory/spectrum/bulk.hpp"

namespace rmtfast::theory {

// Quickest on points in order. A value is NaN if δ fails, and the solver's report then says so.
class BandReader {
 public:
  // Eigenvalues in each unit of ln x, or at or below x.
  enum class Quantity { log_density, count };

  BandReader(AxisSolver& axis, const Bulk& bulk, const Band& band)
      : axis_(axis), bulk_(bulk), band_(band) {}

  // For ascending x strictly inside the band. Many points are interpolated from a few solves.
  void read(Quantity quantity, const double* x, Index size, double* out);
  // The x at which the count is reached.
  double locate(double count);

 private:
  double value(Quantity quantity, double x);
  const AxisPoint* solve(double x);
  bool interpolate(Quantity quantity, const double* x, Index size, double* out);
  // x = lower + (upper − lower)·sin²(angle), in which the square roots at the edges are smooth.
  double angle(double x) const;
  double position(double angle) const;
  // d(ln x)/d(angle)
  double stretch(double angle) const;

  AxisSolver& axis_;
  const Bulk& bulk_;
  const Band& band_;
  std::optional<AxisPoint> last_;
};

}  // namespace rmtfast::theory
