// Samples of a random layer's units, from which to learn how much they differ.
#pragma once

#include "forecast/pilot.hpp"
#include "rmtfast/layer.hpp"

namespace rmtfast::sample {

struct ProbeBatch {
  Matrix coordinates;  // Uᵀx for each unit x: directions × units.
  Vector weights;      // In a mean over units. They sum to 1.
};

// It refers to the pilot, which is that of the layer's kernel on these inputs.
class ProbeSource {
 public:
  static constexpr Index kUnits = 1024;  // In each batch.

  ProbeSource(const Pilot& pilot, const RandomLayerOptions& layer, const Data& inputs,
              std::uint64_t seed);

  ProbeBatch draw(Index batch) const;

 private:
  const Pilot& pilot_;
  RandomLayerOptions layer_;
  Data inputs_;
  std::uint64_t seed_;
};

// Some of the columns of a pilot's own features. It refers to the pilot.
class PilotUnits {
 public:
  explicit PilotUnits(const Pilot& pilot);

  // Each panel of rows, once.
  void add(const PilotPanel& panel);
  // Var q/(E q)² over the units, for q = xᵀGx with x left out of G, less that of Gaussian units.
  double unlikeness(double z) const;
  ProbeBatch as_probes() const;

 private:
  const Pilot& pilot_;
  Matrix coordinates_;  // Uᵀx
};

}  // namespace rmtfast::sample
