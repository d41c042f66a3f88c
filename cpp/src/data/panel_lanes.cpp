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
  const Index panels = count_ * std::max<Index>(1, (extent + per_round - 1) / per_round);
  length_ = ((extent + panels - 1) / panels + 31) / 32 * 32;
}

void PanelLanes::run(const std::function<void(Index, Index, Index)>& body,
                     Progress& progress) const {
  std::optional<SingleThreadedBlas> between_rounds;
  if (count_ > 1) between_rounds.emplace();
  for (Index start = 0; start < extent_; start += count_ * length_) {
    const Index lines = std::min(count_ * length_, extent_ - start);
    parallel_tasks((lines + length_ - 1) / length_, [&](Index lane) {
      body(lane, start + lane * length_, std::min(length_, lines - lane * length_));
    });
    progress.advance(lines);
  }
}

}  // namespace rmtfast
