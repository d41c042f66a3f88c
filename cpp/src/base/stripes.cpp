#include "base/stripes.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/blas_threads.hpp"

namespace rmtfast {
namespace {

constexpr Index kAlignedRows = 16;  // Stripes and panels start at multiples, for BLAS's kernels.
constexpr double kLeastStripeRows = 64, kLeastStripeProducts = 0x1p22;
// All panels share these numbers, unless they would be too short to keep BLAS at speed.
constexpr double kNumbersInPanels = 0x1p22, kLeastPanelRows = 256;
constexpr double kMostNumbersInStripes = 0x1p27;

Index parts_to_cover(Index length, Index part) { return (length + part - 1) / part; }

}  // namespace

Stripes::Stripes(Index rows, const PassCost& cost, Index most) : rows_(rows) {
  const double width = std::max(1.0, cost.numbers_per_row), longest = cost.longest_panel;
  const double shortest = std::min(kLeastPanelRows, longest);
  const double threads = blas_threads_controllable() ? most : 1;
  const double wanted = std::min(threads, rows * cost.products_per_row / kLeastStripeProducts);
  const double allowed =
      std::min(rows / kLeastStripeRows,
               kMostNumbersInStripes / (shortest * width + cost.numbers_per_stripe));
  count_ = 4 * allowed < wanted ? 1 : std::max<Index>(1, std::min(wanted, allowed));
  panel_rows_ =
      std::clamp(kNumbersInPanels / std::max<Index>(2, count_) / width, shortest, longest);
}

Index Stripes::first_row(Index stripe) const {
  return stripe == count_ ? rows_ : stripe * rows_ / count_ / kAlignedRows * kAlignedRows;
}

void Stripes::for_each_panel(const std::function<void(Index, Index, Index)>& body,
                             Progress* progress) const {
  if (rows_ == 0) return;
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<Index> unreported{0};
  const auto report = [&] {
    if (!progress || std::this_thread::get_id() != caller) return checkpoint();
    if (const Index rows = unreported.exchange(0)) progress->advance(rows);
  };
  const auto run_stripe = [&](Index stripe) {
    const Index begin = first_row(stripe), end = first_row(stripe + 1);
    const Index even = parts_to_cover(end - begin, parts_to_cover(end - begin, panel_rows_));
    const Index length = parts_to_cover(even, kAlignedRows) * kAlignedRows;
    for (Index first = begin; first < end; first += length) {
      const Index rows = std::min(length, end - first);
      body(stripe, first, rows);
      unreported += rows;
      report();
    }
  };
  parallel_tasks(count_, run_stripe);
  report();
}

}  // namespace rmtfast
