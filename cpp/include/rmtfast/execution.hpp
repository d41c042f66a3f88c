// Thread count, progress and cancellation.
#pragma once

#include <functional>

#include "rmtfast/types.hpp"

namespace rmtfast {

struct Execution {
  // Threads for rmtfast's own loops; 0 means one for each core. BLAS has its own setting.
  int threads = 0;
  // Called between steps of long work, on the calling thread. Throwing from it cancels the work.
  // `stage` is null when the call only offers the chance to cancel.
  std::function<void(const char* stage, Index done, Index total)> on_progress = {};
};

// Applies an Execution to every rmtfast call that this thread makes while the object lives.
class RMTFAST_API ScopedExecution {
 public:
  explicit ScopedExecution(Execution execution);
  ~ScopedExecution();
  ScopedExecution(const ScopedExecution&) = delete;
  ScopedExecution& operator=(const ScopedExecution&) = delete;

 private:
  Execution execution_;
  const Execution* outer_;
};

// "avx512", "avx2" or "portable": the best that the processor has, unless the environment
// variable RMTFAST_SIMD names a lower one at the first call.
RMTFAST_API const char* simd_level();

}  // namespace rmtfast
