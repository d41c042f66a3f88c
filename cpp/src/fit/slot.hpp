#pragma once

#include <memory>
#include <mutex>
#include <utility>

namespace rmtfast::fit {

// Holds a solver between calls. A call takes it out, so one that runs meanwhile makes its own, and
// one that throws drops it. No lock is held during the work, which may call back into the caller.
template <class Solver>
class Slot {
 public:
  template <class Make, class Work>
  auto use(Make make, Work work) const {
    std::unique_ptr<Solver> solver = exchange(nullptr);
    if (!solver) solver = make();
    auto result = work(*solver);
    exchange(std::move(solver));
    return result;
  }

 private:
  std::unique_ptr<Solver> exchange(std::unique_ptr<Solver> other) const {
    const std::lock_guard<std::mutex> guard(lock_);
    return std::exchange(held_, std::move(other));
  }

  mutable std::mutex lock_;
  mutable std::unique_ptr<Solver> held_;
};

}  // namespace rmtfast::fit
