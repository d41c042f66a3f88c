// Thread count, progress and cancellation.
#pragma once

#include <functional>
#include <memory>

#include "rmtfast/types.hpp"

namespace rmtfast {

class RMTFAST_INTERNAL BlasLimit;
class RMTFAST_INTERNAL HelperThreads;

struct Execution {
  // Threads for rmtfast's own loops; 0 means one for each core. BLAS has its own setting.
  int threads = 0;
  // Called between steps of long work, on the calling thread. Throwing from it cancels the work.
  // `stage` is null when the call only offers the chance to cancel.
  std::function<void(const char* stage, Index done, Index total)> on_progress = {};
};

// Applies an Execution to every rmtfast call that this thread makes while the object lives.
// Meanwhile BLAS is held to `threads` or usable_cores(), whichever is more.
class RMTFAST_API ScopedExecution {
 public:
  explicit ScopedExecution(Execution execution);
  ~ScopedExecution();
  ScopedExecution(const ScopedExecution&) = delete;
  ScopedExecution& operator=(const ScopedExecution&) = delete;

 private:
  Execution execution_;
  const Execution* outer_;
  std::unique_ptr<BlasLimit> blas_limit_;
};

// While the outermost of these lives, this thread's calls share their helper threads, which spares
// a short call the cost of starting them. Do not fork meanwhile.
class RMTFAST_API KeptThreads {
 public:
  KeptThreads();
  ~KeptThreads();
  KeptThreads(const KeptThreads&) = delete;
  KeptThreads& operator=(const KeptThreads&) = delete;
  // For the library's own use.
  HelperThreads& helpers();

 private:
  std::unique_ptr<HelperThreads> helpers_;
};

// The cores that this thread may run on, or the control groups' quota, rounded up, if that is less.
RMTFAST_API int usable_cores();

// The thread count that the user has given the BLAS that rmtfast calls, or 0 if it cannot be asked.
RMTFAST_API int blas_threads();

// Throws a std::bad_alloc that says what `purpose` needs, if the process can never have so much.
RMTFAST_API void require_memory(double bytes, const std::string& purpose);

// Takes every BLAS and LAPACK routine from `address_of`, which gets a name such as "dgemm", in
// place of the linked library's. They must take 32-bit integers. Call it before any other function.
RMTFAST_API void use_blas(const std::function<void*(const char* name)>& address_of);

// "avx512", "avx2" or "portable": the best that the processor has, unless the environment
// variable RMTFAST_SIMD names a lower one at the first call.
RMTFAST_API const char* simd_level();

}  // namespace rmtfast
