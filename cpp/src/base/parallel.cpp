#include "base/parallel.hpp"

#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/checks.hpp"
#include "rmtfast/execution.hpp"

namespace rmtfast {
namespace {

thread_local const Execution* current_execution = nullptr;
thread_local bool inside_parallel_for = false;
thread_local int open_stages = 0;

void notify(const char* stage, Index done, Index total) {
  if (current_execution && current_execution->on_progress) {
    current_execution->on_progress(stage, done, total);
  }
}

}  // namespace

ScopedExecution::ScopedExecution(Execution execution)
    : execution_(std::move(execution)), outer_(current_execution) {
  require(execution_.threads >= 0, "threads must not be negative, but is ", execution_.threads);
  current_execution = &execution_;
}

ScopedExecution::~ScopedExecution() { current_execution = outer_; }

int thread_count() {
  if (inside_parallel_for) return 1;
  if (current_execution && current_execution->threads > 0) return current_execution->threads;
  static const int cores = std::max(1u, std::thread::hardware_concurrency());
  return cores;
}

void parallel_for(Index count, Index grain, const std::function<void(Index, Index)>& body) {
  grain = std::max<Index>(1, grain);
  const Index threads = std::min<Index>(thread_count(), (count + grain - 1) / grain);
  std::atomic<Index> next{0};
  std::exception_ptr failure;
  std::mutex failure_lock;
  const auto work = [&] {
    const bool was_inside = inside_parallel_for;
    inside_parallel_for = was_inside || threads > 1;
    try {
      for (Index begin; (begin = next.fetch_add(grain)) < count;) {
        body(begin, std::min(count, begin + grain));
        checkpoint();
      }
    } catch (...) {
      const std::lock_guard<std::mutex> guard(failure_lock);
      if (!failure) failure = std::current_exception();
      next = count;
    }
    inside_parallel_for = was_inside;
  };
  std::vector<std::thread> workers;
  workers.reserve(std::max<Index>(0, threads - 1));
  try {
    for (Index t = 1; t < threads; ++t) workers.emplace_back(work);
  } catch (const std::system_error&) {
    // The threads that did start take the whole loop.
  }
  work();
  for (std::thread& worker : workers) worker.join();
  if (failure) std::rethrow_exception(failure);
}

void checkpoint() { notify(nullptr, 0, 0); }

Progress::Progress(const char* stage, Index total)
    : stage_(open_stages == 0 ? stage : nullptr), total_(total) {
  notify(stage_, 0, total_);
  ++open_stages;
}

Progress::~Progress() { --open_stages; }

void Progress::advance(Index steps) {
  done_ = std::min(total_, done_ + steps);
  notify(stage_, done_, total_);
}

}  // namespace rmtfast
