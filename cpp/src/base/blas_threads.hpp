// Control of the thread count of the BLAS that the core calls.
#pragma once

namespace rmtfast {

// Finds the controls of the library that holds `routine`, or that it depends on. Called at load.
void locate_blas_controls(const void* routine);

// Whether SingleThreadedBlas has any effect. It has for threaded OpenBLAS and MKL as shared
// libraries, both of which may be called from several threads at once.
bool blas_threads_controllable();

// While it lives, this thread's BLAS calls start no others. Where the count belongs to the whole
// process, as with OpenBLAS on pthreads, the first such object lowers it and the last restores it.
class SingleThreadedBlas {
 public:
  SingleThreadedBlas();
  ~SingleThreadedBlas();
  SingleThreadedBlas(const SingleThreadedBlas&) = delete;
  SingleThreadedBlas& operator=(const SingleThreadedBlas&) = delete;

 private:
  int former_ = 0;  // This thread's own count, where it has one.
};

}  // namespace rmtfast
