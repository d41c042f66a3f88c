#include "base/checks.hpp"

#include <cmath>
#include <iomanip>

#include "base/host.hpp"

namespace rmtfast {
namespace {

class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string message) : message_(std::move(message)) {}
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

}  // namespace

void require_finite(const char* name, MatrixRef values) {
  if (values.size() == 0) return;
  // x·0 is NaN just where x is not finite: one quick pass in storage order decides.
  const MatrixRef stored = values.rowStride() == 1 ? values : values.transpose();
  double probe = 0;
  for (Index j = 0; j < stored.cols(); ++j) {
#pragma omp simd reduction(+ : probe)
    for (Index i = 0; i < stored.rows(); ++i) probe += stored(i, j) * 0.0;
  }
  if (probe == 0) return;
  for (Index i = 0; i < values.rows(); ++i)
    for (Index j = 0; j < values.cols(); ++j) {
      if (std::isfinite(values(i, j))) continue;
      const std::string position = values.cols() == 1 ? join(i) : join(i, ", ", j);
      require(false, name, " must be finite, but ", name, "[", position, "] is ",
              std::isnan(values(i, j)) ? "NaN" : join(values(i, j)));
    }
}

void require_positive(const char* name, double value) {
  require(std::isfinite(value) && value > 0, name, " must be positive and finite, but is ", value);
}

void require_positive(const char* name, VectorRef values) {
  require(values.size() > 0, name, " must hold at least one value, but is empty");
  if (values.size() == 1) return require_positive(name, values[0]);
  for (Index i = 0; i < values.size(); ++i) {
    require(std::isfinite(values[i]) && values[i] > 0, name, " must be positive and finite, but ",
            name, "[", i, "] is ", values[i]);
  }
}

void require_weights(const Vector& sample_weight, Index n) {
  if (sample_weight.size() == 0) return;
  require(sample_weight.size() == n, "sample_weight must have one value for each of the ", n,
          " rows of X, but has ", sample_weight.size());
  require_finite("sample_weight", sample_weight);
  for (Index i = 0; i < n; ++i) {
    require(sample_weight[i] >= 0, "sample_weight must not be negative, but sample_weight[", i,
            "] is ", sample_weight[i]);
  }
  require(sample_weight.maxCoeff() > 0,
          "sample_weight must have a non-zero value, but all weights are zero");
}

void require_rows(const IndexVector& rows, Index n) {
  for (Index i = 0; i < rows.size(); ++i) {
    require(0 <= rows[i] && rows[i] < n, "rows must lie in [0, ", n, "), but rows[", i, "] is ",
            rows[i]);
  }
}

void require_per_class(const char* name, VectorRef values, Index classes) {
  require(values.size() == classes, name, " must have one value for each of the ", classes,
          " classes, but has ", values.size());
  require_finite(name, values);
}

void require_memory(double bytes, const std::string& purpose) {
  if (bytes < 64e6) return;
  const double limit = memory_limit();
  if (bytes <= limit) return;
  throw OutOfMemory(join(std::fixed, std::setprecision(1), purpose, " needs ", bytes / 1e9,
                         " GB of memory, but this process can have at most ", limit / 1e9, " GB"));
}

}  // namespace rmtfast
