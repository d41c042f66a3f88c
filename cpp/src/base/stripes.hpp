// How a pass over rows is shared among threads: each takes a stripe of consecutive rows, a panel at
// a time, with BLAS on one thread. BLAS's own threads would wait for each other within every call,
// and leave the work between calls to one core.
#pragma once

#include "base/parallel.hpp"

namespace rmtfast {

struct PassCost {
  double products_per_row;        // Multiplications.
  double numbers_per_row;         // Of a panel's buffers.
  double numbers_per_stripe = 0;  // Of whatever else a stripe holds, such as its sums.
  Index longest_panel = 4096;     // Less for a pass whose panels should stay in the cache.
};

// There is a stripe for each thread, as far as the work repays it and all of them fit in about
// 1 GiB. So a sum over stripes is the same on every run, but is rounded differently on another
// number of threads.
//
// Where the rows or the memory would leave most threads idle, there is a single stripe. It runs
// outside any task, so its `by_tasks` products and its BLAS calls use all threads.
class Stripes {
 public:
  Stripes(Index rows, const PassCost& cost, Index most = thread_count());

  Index count() const { return count_; }
  // That of stripe count() is the number of rows.
  Index first_row(Index stripe) const;

  // Runs body(stripe, first row, rows) over all panels, and advances `progress` by their rows. A
  // stripe's panels come in order on one thread, and none is longer than its first.
  void for_each_panel(const std::function<void(Index, Index, Index)>& body,
                      Progress* progress = nullptr) const;

 private:
  Index rows_, count_, panel_rows_;
};

}  // namespace rmtfast
