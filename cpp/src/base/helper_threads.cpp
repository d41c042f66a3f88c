#include "base/helper_threads.hpp"

namespace rmtfast {
namespace {

// A waiting thread keeps its core for this long, yielding to any other, and then sleeps.
constexpr std::chrono::milliseconds kWakefulWait{2};
constexpr std::chrono::hours kIdleWait{1};

}  // namespace

HelperThreads::~HelperThreads() {
  dismissed_ = true;
  wake_sleepers();
  for (std::thread& thread : threads_) thread.join();
}

void HelperThreads::offer(Index count, const std::function<void()>& work) {
  work_ = &work;
  unfinished_ = count;
  untaken_ = count;
  wake_sleepers();
  try {
    while (static_cast<Index>(threads_.size()) < count) threads_.emplace_back([this] { serve(); });
  } catch (const std::exception&) {
    // The threads that did start take all the work.
  }
}

bool HelperThreads::withdraw(std::chrono::milliseconds patience) {
  unfinished_ -= untaken_.exchange(0);
  return wait_until([this] { return unfinished_ == 0; }, patience);
}

void HelperThreads::serve() {
  while (!dismissed_) {
    wait_until([this] { return untaken_ > 0 || dismissed_; }, kIdleWait);
    Index left = untaken_;
    if (left == 0 || !untaken_.compare_exchange_strong(left, left - 1)) continue;
    (*work_)();
    if (--unfinished_ == 0) wake_sleepers();
  }
}

bool HelperThreads::wait_until(const std::function<bool()>& ready,
                               std::chrono::milliseconds patience) {
  using Clock = std::chrono::steady_clock;
  for (const auto end = Clock::now() + kWakefulWait; Clock::now() < end;) {
    if (ready()) return true;
    std::this_thread::yield();
  }
  std::unique_lock<std::mutex> guard(lock_);
  ++sleepers_;
  const bool came_true = changed_.wait_for(guard, patience, ready);
  --sleepers_;
  return came_true;
}

void HelperThreads::wake_sleepers() {
  if (sleepers_ == 0) return;
  const std::lock_guard<std::mutex> guard(lock_);
  changed_.notify_all();
}

}  // namespace rmtfast
