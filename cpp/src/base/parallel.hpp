// Threads, progress and cancellation inside the core, under the caller's ScopedExecution.
#pragma once

#include <functional>
#include <memory>

#include "rmtfast/execution.hpp"

namespace rmtfast {

// Threads for our own loops; 1 inside a parallel_for or a task.
int thread_count();

// Runs body(begin, end) over chunks of [0, count), each `grain` long but the last. The chunks do
// not depend on the thread count. An exception stops the loop and is rethrown. Large BLAS calls
// thread themselves and belong in parallel_tasks instead.
//
// With KeptThreads a loop costs a few µs. Without, it starts threads, at 100 µs or more.
void parallel_for(Index count, Index grain, const std::function<void(Index, Index)>& body);

// Lets the caller cancel, by an exception. Long loops call this at least once a second.
void checkpoint();

// Reports a named stage of `total` steps, and is a checkpoint. Only the outermost stage shows.
class Progress {
 public:
  Progress(const char* stage, Index total);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  void advance(Index steps = 1);

 private:
  const char* stage_;
  Index done_ = 0, total_;
  KeptThreads kept_;
};

// Runs body(task) for each task in [0, count) over our threads, each calling BLAS on one thread, so
// that results do not depend on the thread count. Tasks start in order, so put long ones first, and
// each must write only to its own output. Fewer tasks than threads leave cores idle.
//
// A task may call checkpoint() and open stages of its own, which do not show. It must not advance
// an outer stage: `progress` advances by one for each finished task. The exception of the first
// task that fails is rethrown, and later tasks stop at their next checkpoint.
//
// A lone task runs on threaded BLAS. So do all, in turn, where BLAS's threads cannot be controlled.
void parallel_tasks(Index count, const std::function<void(Index)>& body,
                    Progress* progress = nullptr);

}  // namespace rmtfast
