#include "base/blas_threads.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <mutex>
#include <set>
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
int (*mkl_count)() = {};

int most_callers = std::numeric_limits<int>::max();

std::mutex process_lock;  // Guards the rest.
std::multiset<int> limits;
thread_local std::multiset<int> limits_of_this_thread;
int users_count = 0, applied_count = 0;
int further_callers = 0;

// A count other than the one that we left was set by somebody else, and is theirs.
void apply_limits() {
  const int found = process_count.get();
  if (found != applied_count) users_count = found;
  applied_count = limits.empty() ? users_count : std::min(users_count, *limits.begin());
  if (applied_count != found) process_count.set(applied_count);
}

#ifdef RMTFAST_HAS_DLFCN
template <class Function>
Function* find_function(void* library, const std::string& name) {
  return reinterpret_cast<Function*>(dlsym(library, name.c_str()));
}

Count find_count(void* library, const std::string& getter, const std::string& setter) {
  return {find_function<int()>(library, getter), find_function<void(int)>(library, setter)};
}

// OpenBLAS has max(50, 2·MAX_THREADS) buffers, and each of its own threads keeps one.
int callers_of_openblas(const char* configuration) {
  constexpr int kForOtherCode = 8;
  const char* const found = std::strstr(configuration, "MAX_THREADS=");
  const int own = found ? std::atoi(std::strchr(found, '=') + 1) : 64;
  return std::max(50, 2 * own) - own - kForOtherCode;
}

// Only the forking thread lives on in a child, so the others will never let go.
void forget_other_threads() {
  limits = limits_of_this_thread;
  further_callers = 0;
  if (process_count) apply_limits();
  process_lock.unlock();
}
#endif

}  // namespace

void locate_blas_controls([[maybe_unused]] const void* routine) {
#ifdef RMTFAST_HAS_DLFCN
  Dl_info place{};
  if (blas_threads_controllable() || !dladdr(routine, &place)) return;
  void* library = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) library = RTLD_DEFAULT;  // The address is in the program itself.

  static std::once_flag handles_forks;
  std::call_once(handles_forks, [] {
    pthread_atfork([] { process_lock.lock(); }, [] { process_lock.unlock(); },
                   forget_other_threads);
  });

  constexpr int kOnPthreads = 1, kOnOpenMp = 2;
  for (const std::string prefix : {"scipy_openblas_", "openblas_"}) {
    const auto threading = find_function<int()>(library, prefix + "get_parallel");
    if (!threading) continue;
    if (threading() == kOnOpenMp) {
      openmp_count = find_count(library, "omp_get_max_threads", "omp_set_num_threads");
    } else if (threading() == kOnPthreads) {
      process_count = find_count(library, prefix + "get_num_threads", prefix + "set_num_threads");
    }
    if (const auto configuration = find_function<const char*()>(library, prefix + "get_config"))
      most_callers = callers_of_openblas(configuration());
    return;
  }
  exchange_mkl_count = find_function<int(int)>(library, "MKL_Set_Num_Threads_Local");
  mkl_count = find_function<int()>(library, "MKL_Get_Max_Threads");
#endif
}

bool blas_threads_controllable() {
  return process_count || openmp_count || (exchange_mkl_count && mkl_count);
}

int blas_threads() {
  if (mkl_count) return mkl_count();
  if (openmp_count) return openmp_count.get();
  if (!process_count) return 0;
  const std::lock_guard<std::mutex> guard(process_lock);
  apply_limits();
  return users_count;
}

BlasLimit::BlasLimit(int threads) : threads_(threads) {
  if (exchange_mkl_count && mkl_count) {
    former_ = exchange_mkl_count(std::min(threads, mkl_count()));
  } else if (openmp_count) {
    former_ = openmp_count.get();
    openmp_count.set(std::min(threads, former_));
  } else if (process_count) {
    const std::lock_guard<std::mutex> guard(process_lock);
    limits_of_this_thread.insert(threads);
    limits.insert(threads);
    apply_limits();
  }
}

BlasLimit::~BlasLimit() {
  if (exchange_mkl_count && mkl_count) {
    exchange_mkl_count(former_);
  } else if (openmp_count) {
    openmp_count.set(former_);
  } else if (process_count) {
    const std::lock_guard<std::mutex> guard(process_lock);
    limits_of_this_thread.erase(limits_of_this_thread.find(threads_));
    limits.erase(limits.find(threads_));
    apply_limits();
  }
}

int most_blas_callers() { return most_callers; }

BlasCallers::BlasCallers(int wanted) {
  const std::lock_guard<std::mutex> guard(process_lock);
  granted_ = std::clamp(most_callers - 1 - further_callers, 0, wanted);
  further_callers += granted_;
}

BlasCallers::~BlasCallers() {
  const std::lock_guard<std::mutex> guard(process_lock);
  further_callers = std::max(0, further_callers - granted_);
}

void restart_blas_threads() {
  if (!process_count) return;
  const std::lock_guard<std::mutex> guard(process_lock);
  process_count.set(process_count.get());
}

}  // namespace rmtfast
