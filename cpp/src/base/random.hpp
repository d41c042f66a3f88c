// Seeded random numbers. The standard fixes the engine but not its distributions, so those are
// written out here, and a seed gives the same numbers with every standard library.
#pragma once

#include <cmath>
#include <cstdint>
#include <random>

#include "rmtfast/types.hpp"

namespace rmtfast {

class Random {
 public:
  // Streams of one seed are independent: give each trial or chunk its own.
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) {
    std::seed_seq words{seed & 0xffffffff, seed >> 32, stream & 0xffffffff, stream >> 32};
    engine_.seed(words);
  }

  // In (0, 1).
  double uniform() { return (static_cast<double>(engine_() >> 12) + 0.5) * 0x1p-52; }

  // In [0, count).
  Index index(Index count) { return static_cast<Index>(uniform() * static_cast<double>(count)); }

  // Marsaglia's polar method.
  double normal() {
    has_spare_ = !has_spare_;
    if (!has_spare_) return spare_;
    double u, v, radius;
    do {
      u = 2 * uniform() - 1;
      v = 2 * uniform() - 1;
      radius = u * u + v * v;
    } while (radius >= 1);
    const double scale = std::sqrt(-2 * std::log(radius) / radius);
    spare_ = v * scale;
    return u * scale;
  }

  Matrix normal(Index rows, Index cols) {
    Matrix values(rows, cols);
    for (Index i = 0; i < values.size(); ++i) values.data()[i] = normal();
    return values;
  }

 private:
  std::mt19937_64 engine_;
  double spare_ = 0;
  bool has_spare_ = false;
};

}  // namespace rmtfast
