// Threads that wait for one thread's parallel loops. A new thread can take a millisecond to get a
// core of its own, which is longer than many loops run.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "rmtfast/types.hpp"

namespace rmtfast {

class HelperThreads {
 public:
  ~HelperThreads();

  // Lets up to `count` helpers run `work`, which must not throw. They start on first need, and
  // those that the system refuses are done without.
  void offer(Index count, const std::function<void()>& work);
  // Withdraws the offer, so that nobody waits for a helper that has no core. Returns whether all
  // who took it have finished, after waiting at most `patience`.
  bool withdraw(std::chrono::milliseconds patience);

 private:
  void serve();
  bool wait_until(const std::function<bool()>& ready, std::chrono::milliseconds patience);
  void wake_sleepers();

  std::vector<std::thread> threads_;
  const std::function<void()>* work_ = nullptr;
  std::atomic<Index> untaken_{0}, unfinished_{0}, sleepers_{0};
  std::atomic<bool> dismissed_{false};
  std::mutex lock_;
  std::condition_variable changed_;
};

}  // namespace rmtfast
