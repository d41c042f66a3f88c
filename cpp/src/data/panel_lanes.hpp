// Panels of rows side by side, each on one BLAS thread. BLAS's own threads wait for each other
// within every call, and leave the work between calls to one core.
#pragma once

#include "base/parallel.hpp"

namespace rmtfast {

class PanelLanes {
 public:
  // For `extent` lines of `width` numbers, and at most `most` lanes. Where the lines are too few to
  // give every thread a panel, there is one lane, on threaded BLAS.
  PanelLanes(Index extent, Index width, Index most = thread_count());
  Index count() const { return count_; }

  // Runs body(lane, first, count) over the panels, and advances `progress` by their lines. Each
  // lane takes its panels in turn, so it can have buffers and sums of its own.
  void run(const std::function<void(Index, Index, Index)>& body, Progress& progress) const;

 private:
  Index start_of(Index panel) const;

  Index extent_, count_, rounds_;
};

}  // namespace rmtfast
