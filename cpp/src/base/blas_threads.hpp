// Control of the thread count of the BLAS that the core calls.
#pragma once

#include "rmtfast/execution.hpp"

namespace rmtfast {

// Finds the controls of the library that holds `routine`, or that it depends on. Called at load.
void locate_blas_controls(const void* routine);

// Whether a BlasLimit has any effect. It has for threaded OpenBLAS and MKL as shared
// libraries, both of which may be called from several threads at once.
bool blas_threads_controllable();

// While it lives, this thread's BLAS calls use at most so many threads. Where the count belongs to
// the whole process, as with OpenBLAS on pthreads, the least limit of all threads holds.
class BlasLimit {
 public:
  explicit BlasLimit(int threads);
  ~BlasLimit();
  BlasLimit(const BlasLimit&) = delete;
  BlasLimit& operator=(const BlasLimit&) = delete;

 private:
  int threads_;
  int former_ = 0;  // This thread's own count, where it has one.
};

struct SingleThreadedBlas : BlasLimit {
  SingleThreadedBlas() : BlasLimit(1) {}
};

// How many threads may be inside BLAS at once: OpenBLAS has a fixed number of buffers.
int most_blas_callers();

// Room for up to `wanted` further callers, out of what the process's other calls have left.
class BlasCallers {
 public:
  explicit BlasCallers(int wanted);
  ~BlasCallers();
  BlasCallers(const BlasCallers&) = delete;
  BlasCallers& operator=(const BlasCallers&) = delete;
  int granted() const { return granted_; }

 private:
  int granted_;
};

// A fork ends OpenBLAS's threads, in the parent too. Its LU deadlocks if it is the first routine to
// need them again (version 0.3.30, OpenBLAS #5520), so they are started here.
void restart_blas_threads();

}  // namespace rmtfast
