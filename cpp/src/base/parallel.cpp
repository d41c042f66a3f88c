#include "base/parallel.hpp"

#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

#include "base/blas_threads.hpp"
#include "base/checks.hpp"
#include "base/helper_threads.hpp"
#include "base/host.hpp"
#include "rmtfast/execution.hpp"

namespace rmtfast {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};

// Gives a variable a value until the end of the scope.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, T value) : variable_(variable), former_(std::exchange(variable, value)) {}
  ~Scoped() { variable_ = former_; }
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;

 private:
  T& variable_;
  T former_;
};

class Team;

// What this thread is in the middle of.
struct Context {
  Team* team = nullptr;
  Index job = 0;
  int open_stages = 0;
  const Execution* being_notified = nullptr;
  KeptThreads* kept = nullptr;  // The outermost.
};

thread_local const Execution* current_execution = nullptr;
thread_local Context context;

// Ends a job whose result is no longer wanted. It never leaves the team.
struct Abandoned {};

// Threads that share the jobs 0, 1, …, count − 1. The calling thread is one of them.
class Team {
 public:
  static constexpr Index kBeforeAllJobs = -1;

  explicit Team(Index count) : count_(count), first_failed_(count) {}

  // `poll` runs on the calling thread, after each of its jobs and while it waits for the others.
  void run(Index threads, const std::function<void(Index)>& job,
           const std::function<void()>& poll) {
    KeptThreads unless_kept_already;
    HelperThreads& helpers = context.kept->helpers();
    const std::function<void()> help = [&] {
      while (take(job)) continue;
    };
    helpers.offer(threads - 1, help);
    while (take(job)) attempt(kBeforeAllJobs, poll);
    while (!helpers.withdraw(kPollInterval)) attempt(kBeforeAllJobs, poll);
    if (failure_) std::rethrow_exception(failure_);
  }

  bool wants(Index job) const { return job < first_failed_; }

  // Keeps the exception in flight, unless an earlier job has failed.
  void fail(Index job) {
    const std::lock_guard<std::mutex> guard(lock_);
    if (!wants(job)) return;
    first_failed_ = job;
    failure_ = std::current_exception();
  }

 private:
  template <class Work>
  void attempt(Index job, const Work& work) {
    try {
      if (wants(job)) work();
    } catch (...) {
      fail(job);
    }
  }

  bool take(const std::function<void(Index)>& job) {
    const Index index = next_++;
    if (index >= count_ || !wants(index)) return false;
    const Scoped<Context> member(context,
                                 {this, index, context.open_stages, context.being_notified});
    attempt(index, [&] { job(index); });
    return true;
  }

  const Index count_;
  std::atomic<Index> next_{0}, first_failed_;
  std::mutex lock_;
  std::exception_ptr failure_;
};

// On one thread there is no team, so a loop inside a job answers to that job's team.
void run_jobs(Index count, Index threads, const std::function<void(Index)>& job,
              const std::function<void()>& poll) {
  if (threads > 1 && count > 1) return Team(count).run(std::min(threads, count), job, poll);
  for (Index index = 0; index < count; ++index) {
    job(index);
    poll();
  }
}

void notify(const char* stage, Index done, Index total) {
  Team* const team = context.team;
  if (team && !team->wants(context.job)) throw Abandoned();
  const Execution* const execution = current_execution;
  if (!execution || !execution->on_progress || execution == context.being_notified) return;
  // Calls that the callback makes start afresh, and do not report to it.
  const Scoped<Context> fresh(context, {nullptr, 0, 0, execution});
  try {
    execution->on_progress(stage, done, total);
  } catch (...) {
    if (team) team->fail(Team::kBeforeAllJobs);
    throw;
  }
}

}  // namespace

ScopedExecution::ScopedExecution(Execution execution)
    : execution_(std::move(execution)), outer_(current_execution) {
  require(execution_.threads >= 0, "threads must not be negative, but is ", execution_.threads);
  if (const int cores = std::max(execution_.threads, usable_cores()); blas_threads() > cores)
    blas_limit_ = std::make_unique<BlasLimit>(cores);
  current_execution = &execution_;
}

ScopedExecution::~ScopedExecution() { current_execution = outer_; }

int thread_count() {
  if (context.team) return 1;
  const int asked = current_execution ? current_execution->threads : 0;
  return std::min(asked > 0 ? asked : usable_cores(), most_blas_callers());
}

void parallel_for(Index count, Index grain, const std::function<void(Index, Index)>& body) {
  grain = std::max<Index>(1, grain);
  const Index chunks = (count + grain - 1) / grain;
  const auto run_chunk = [&](Index chunk) {
    body(chunk * grain, std::min(count, (chunk + 1) * grain));
  };
  run_jobs(chunks, chunks > 1 ? thread_count() : 1, std::cref(run_chunk), checkpoint);
}

void parallel_tasks(Index count, const std::function<void(Index)>& body, Progress* progress) {
  const bool side_by_side = count > 1 && blas_threads_controllable();
  // Held throughout, so that a count that belongs to the process changes only once.
  std::optional<SingleThreadedBlas> between_tasks;
  if (side_by_side) between_tasks.emplace();

  std::atomic<Index> unreported{0};
  const auto run_task = [&](Index task) {
    std::optional<SingleThreadedBlas> on_this_thread;
    if (side_by_side) on_this_thread.emplace();
    const Scoped<int> hidden(context.open_stages, context.open_stages + 1);
    body(task);
    ++unreported;
  };
  const auto poll = [&] {
    const Index finished = unreported.exchange(0);
    if (progress && finished > 0) return progress->advance(finished);
    checkpoint();
  };
  const BlasCallers helpers(side_by_side ? std::min<Index>(thread_count(), count) - 1 : 0);
  run_jobs(count, 1 + helpers.granted(), run_task, poll);
  poll();
}

void checkpoint() { notify(nullptr, 0, 0); }

KeptThreads::KeptThreads() {
  if (!context.kept) context.kept = this;
}

KeptThreads::~KeptThreads() {
  if (context.kept == this) context.kept = nullptr;
}

HelperThreads& KeptThreads::helpers() {
  if (!helpers_) helpers_ = std::make_unique<HelperThreads>();
  return *helpers_;
}

Progress::Progress(const char* stage, Index total)
    : stage_(context.open_stages == 0 ? stage : nullptr), total_(total) {
  notify(stage_, 0, total_);
  ++context.open_stages;
}

Progress::~Progress() { --context.open_stages; }

void Progress::advance(Index steps) {
  done_ = std::min(total_, done_ + steps);
  notify(stage_, done_, total_);
}

}  // namespace rmtfast
