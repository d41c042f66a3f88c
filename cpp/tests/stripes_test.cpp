#include "base/stripes.hpp"

#include <gtest/gtest.h>

#include "base/blas_threads.hpp"

namespace rmtfast {
namespace {

class OnManyThreads : public testing::Test {
 protected:
  void SetUp() override {
    if (!blas_threads_controllable()) GTEST_SKIP() << "needs a BLAS whose threads can be set";
  }
  const ScopedExecution scope_{{64}};
};

TEST_F(OnManyThreads, StripesCoverEachRowOnceAndInOrder) {
  for (const Index rows : {0, 1, 63, 1000, 100'003}) {
    const Stripes stripes(rows, {1e6, 500, 0, 300});
    std::vector<Index> next, longest(stripes.count(), rows);
    for (Index s = 0; s < stripes.count(); ++s) next.push_back(stripes.first_row(s));
    stripes.for_each_panel([&](Index s, Index first, Index count) {
      EXPECT_EQ(first, next[s]);
      EXPECT_LE(count, longest[s]);
      next[s] += longest[s] = count;
    });
    for (Index s = 0; s < stripes.count(); ++s) EXPECT_EQ(next[s], stripes.first_row(s + 1));
    EXPECT_EQ(next.back(), rows);
  }
}

TEST_F(OnManyThreads, StripesFollowThreadsWorkAndMemory) {
  EXPECT_GT(thread_count(), 32);
  EXPECT_EQ(Stripes(1'000'000, {1e4, 100}).count(), thread_count());
  EXPECT_EQ(Stripes(1000, {100, 100}).count(), 1);
  EXPECT_EQ(Stripes(1'000'000, {1e4, 100, 6.5e6}).count(), 20);  // 1 GiB of 52 MB each.
  EXPECT_EQ(Stripes(1'000'000, {1e4, 100, 6.5e7}).count(), 1);   // BLAS's threads do better.
}

TEST_F(OnManyThreads, CallsShareTheBuffersOfBlas) {
  if (most_blas_callers() > 1000) GTEST_SKIP() << "needs OpenBLAS";
  {
    const BlasCallers first(10), second(1000), third(1);
    EXPECT_EQ(1 + first.granted() + second.granted(), most_blas_callers());
    EXPECT_EQ(third.granted(), 0);
  }
  EXPECT_EQ(BlasCallers(10).granted(), 10);
}

}  // namespace
}  // namespace rmtfast
