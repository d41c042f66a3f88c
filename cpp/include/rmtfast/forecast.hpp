// The learning curve of ridge regression from one pilot sample: its test error at other numbers
// of training samples, larger or smaller, without training at them.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "rmtfast/metrics.hpp"
#include "rmtfast/ridge.hpp"

namespace rmtfast {

struct ForecastOptions {
  bool classification = false;   // Y is one-hot, and the error rate is forecast too.
  std::optional<double> z = {};  // Used at every size. Empty for each size's best, by MSE.
  double level = 0.9;            // Of the intervals.
  std::uint64_t seed = 0;        // Only error rates depend on it.
};

// A value in its confidence interval. All three are NaN where there is none.
struct Estimate {
  static constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
  double value = kNone, lower = kNone, upper = kNone;
};

enum class Reach {
  within,
  bound,   // Right at the z shown, but a smaller z, which the pilot cannot judge, may do better.
  beyond,  // The pilot cannot tell, and there are no estimates.
};

// The test errors that are expected over training sets of one size.
struct ForecastPoint {
  double size = 0, z = Estimate::kNone;
  Estimate mse, error_rate;
  Reach reach = Reach::within;
  std::string reason;  // Empty within reach.
  // The error at the pilot's own size less that at this one. Both come from the same rows, so a
  // gain's interval is narrower than theirs.
  Estimate mse_gain = {}, error_gain = {};
  // By subsamples, the same two for the metric that was chosen. A gain is positive for more data.
  Estimate value = {}, gain = {};
};

struct Forecast {
  std::vector<ForecastPoint> points;  // In the caller's order.
  ForecastPoint floor;                // With unlimited data.
  Report report;                      // Warns of each of `points` that is beyond reach.
};

struct SizeNeeded {
  Estimate size;                  // Infinite where no size is forecast to meet the target.
  std::optional<bool> reachable;  // Empty if the pilot cannot tell.
  std::string reason;             // Empty if `size` needs no comment.
  Report report;
};

// A pilot sample, decomposed once. Its rows must be independent, so weights and groups are refused.
// Copies share their state, and all members may be called from several threads.
class RMTFAST_API LearningCurve {
 public:
  explicit LearningCurve(const Ridge& pilot, ForecastOptions options = {});

  // Each size is at least 2, and may be infinite. At the best z, no error rises with the size.
  Forecast at(VectorRef sizes) const;
  // Where the curve meets `target`, nearest to the pilot's own size.
  SizeNeeded size_for(Metric metric, double target) const;

 private:
  struct RMTFAST_INTERNAL State;
  std::shared_ptr<const State> state_;
};

inline Forecast forecast(const Ridge& pilot, VectorRef sizes, ForecastOptions options = {}) {
  return LearningCurve(pilot, options).at(sizes);
}

}  // namespace rmtfast
