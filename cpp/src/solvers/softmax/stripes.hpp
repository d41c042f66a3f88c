// How a pass over the rows is shared among threads.
#pragma once

#include "solvers/softmax/problem.hpp"

namespace rmtfast::softmax {

// Runs of rows, one task each. They do not depend on the number of threads, so neither do sums.
class Stripes {
 public:
  // `width` is the number of multiplications for each feature of a row.
  Stripes(const Problem& problem, Index width, Index most = 8) : features_(problem.features) {
    constexpr double least_work = 1e7;
    const Index n = features_.rows(), d = features_.size();
    constexpr Index cached_numbers = 1 << 17;
    panel_rows_ =
        std::clamp<Index>(cached_numbers / d / 16 * 16, std::clamp<Index>(width, 64, 512), 512);
    const double work = 1.0 * n * d * width;
    count_ = 1;
    while (2 * count_ <= std::min({1.0 * most, work / least_work, 1.0 * n / panel_rows_}))
      count_ *= 2;
  }

  Index count() const { return count_; }
  // Of a stripe; that of stripe count() is n.
  Index first_row(Index stripe) const { return stripe * features_.rows() / count_; }

  // body(stripe, first row, the panel's features as columns)
  template <class T, class Body>
  void for_each_panel(Body body) const {
    parallel_tasks(count_, [&](Index stripe) {
      Panel<T> panel;
      const Index end = first_row(stripe + 1);
      for (Index first = first_row(stripe); first < end; first += panel_rows_) {
        body(stripe, first, features_.block(first, std::min(panel_rows_, end - first), panel));
        checkpoint();
      }
    });
  }

 private:
  const Features& features_;
  Index panel_rows_, count_;
};

}  // namespace rmtfast::softmax
