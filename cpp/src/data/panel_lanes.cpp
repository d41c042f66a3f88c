#include "data/panel_lanes.hpp"

#include <algorithm>
#include <optional>

#include "base/blas_threads.hpp"

namespace rmtfast {

PanelLanes::PanelLanes(Index extent, Index width, Index most) : extent_(extent) {
  constexpr Index kShortest = 256, kLongest = 4096;      // Lines in a panel.
  constexpr Index kWorthALane = Index{1} << 17;          // Numbers.
  constexpr Index kNumbersInTwoPanels = Index{1} << 22;  // More lanes share them.
  const Index threads = thread_count();
  const bool side_by_side = threads <= most && extent >= threads * kShortest &&
                            extent * width >= threads * kWorthALane && blas_threads_controllable();
  count_ = side_by_side ? threads : 1;
  const Index numbers = kNumbersInTwoPanels / std::max<Index>(2, count_);
  const Index per_round =
      count_ * std::clamp(numbers / std::max<Index>(1, width), kShortest, kLongest);
  rounds_ = (extent + per_round - 1) / per_round;
}

void PanelLanes::run(const std::function<void(Index, Index, Index)>& body,
                     Progress& progress) const {
  std::optional<SingleThreadedBlas> between_rounds;
  if (count_ > 1) between_rounds.emplace();
  for (Index round = 0; round < rounds_; ++round) {
    const Index first = round * count_;
    parallel_tasks(count_, [&](Index lane) {
      const Index start = start_of(first + lane);
      body(lane, start, start_of(first + lane + 1) - start);
    });
    progress.advance(start_of(first + count_) - start_of(first));
  }
}

// The lanes of a round wait for each other, so the panels are nearly equal. None is longer than the
// one before, so that buffers need not grow.
Index PanelLanes::start_of(Index panel) const {
  constexpr Index kLinesPerRun = 16;
  const Index panels = rounds_ * count_, runs = (extent_ + kLinesPerRun - 1) / kLinesPerRun;
  return std::min(extent_, kLinesPerRun * (runs / panels * panel + std::min(panel, runs % panels)));
}

}  // namespace rmtfast
