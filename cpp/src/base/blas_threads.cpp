#include "base/blas_threads.hpp"

#include <mutex>
#include <string>

#if __has_include(<dlfcn.h>)
#include <dlfcn.h>
#include <pthread.h>
#define RMTFAST_HAS_DLFCN 1
#endif

namespace rmtfast {
namespace {

// A count behind a getter and a setter.
struct Count {
  int (*get)() = nullptr;
  void (*set)(int) = nullptr;
  explicit operator bool() const { return get && set; }
};

// At most one of these is set. OpenBLAS's openblas_set_num_threads_local is of no use here: on
// pthreads it sets the count of the whole process.
Count process_count;                  // OpenBLAS on pthreads.
Count openmp_count;                   // OpenBLAS on OpenMP, for the calling thread.
int (*exchange_mkl_count)(int) = {};  // MKL, for the calling thread. Returns the former count.

std::mutex holders_lock;
int holders = 0, count_before_holders = 0;
thread_local int holders_on_this_thread = 0;

// A count other than 1 was set by somebody else in the meantime, and stays.
void restore_process_count() {
  if (count_before_holders > 1 && process_count.get() == 1) process_count.set(count_before_holders);
}

#ifdef RMTFAST_HAS_DLFCN
template <class Function>
Function* find_function(void* library, const std::string& name) {
  return reinterpret_cast<Function*>(dlsym(library, name.c_str()));
}

Count find_count(void* library, const std::string& getter, const std::string& setter) {
  return {find_function<int()>(library, getter), find_function<void(int)>(library, setter)};
}

// Only the forking thread lives on in a child, so the other holders will never let go.
void forget_other_holders() {
  if (holders > 0 && holders_on_this_thread == 0) restore_process_count();
  holders = holders_on_this_thread;
  holders_lock.unlock();
}
#endif

}  // namespace

void locate_blas_controls([[maybe_unused]] const void* routine) {
#ifdef RMTFAST_HAS_DLFCN
  Dl_info place{};
  if (blas_threads_controllable() || !dladdr(routine, &place)) return;
  void* library = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) library = RTLD_DEFAULT;  // The address is in the program itself.

  constexpr int kOnPthreads = 1, kOnOpenMp = 2;
  for (const std::string prefix : {"scipy_openblas_", "openblas_"}) {
    const auto threading = find_function<int()>(library, prefix + "get_parallel");
    if (!threading) continue;
    if (threading() == kOnOpenMp) {
      openmp_count = find_count(library, "omp_get_max_threads", "omp_set_num_threads");
    } else if (threading() == kOnPthreads) {
      process_count = find_count(library, prefix + "get_num_threads", prefix + "set_num_threads");
      pthread_atfork([] { holders_lock.lock(); }, [] { holders_lock.unlock(); },
                     forget_other_holders);
    }
    return;
  }
  exchange_mkl_count = find_function<int(int)>(library, "MKL_Set_Num_Threads_Local");
#endif
}

bool blas_threads_controllable() { return process_count || openmp_count || exchange_mkl_count; }

SingleThreadedBlas::SingleThreadedBlas() {
  if (exchange_mkl_count) {
    former_ = exchange_mkl_count(1);
  } else if (openmp_count) {
    former_ = openmp_count.get();
    openmp_count.set(1);
  } else if (process_count) {
    const std::lock_guard<std::mutex> guard(holders_lock);
    ++holders_on_this_thread;
    if (holders++ > 0) return;
    count_before_holders = process_count.get();
    if (count_before_holders > 1) process_count.set(1);
  }
}

SingleThreadedBlas::~SingleThreadedBlas() {
  if (exchange_mkl_count) {
    exchange_mkl_count(former_);
  } else if (openmp_count) {
    openmp_count.set(former_);
  } else if (process_count) {
    const std::lock_guard<std::mutex> guard(holders_lock);
    --holders_on_this_thread;
    if (--holders == 0) restore_process_count();
  }
}

}  // namespace rmtfast
