#include "base/parallel.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "base/blas_threads.hpp"
#include "linalg/blas.hpp"
#include "rmtfast/execution.hpp"

namespace rmtfast {
namespace {

// Runs until a checkpoint throws.
void work_for_ever() {
  for (;; std::this_thread::yield()) checkpoint();
}

class Tasks : public testing::Test {
 protected:
  void SetUp() override {
    if (!blas_threads || !set_blas_threads) GTEST_SKIP() << "needs a shared OpenBLAS";
    former_ = blas_threads();
    set_blas_threads(2);
    if (blas_threads() != 2) GTEST_SKIP() << "needs a threaded OpenBLAS";
    ASSERT_TRUE(blas_threads_controllable());
  }
  void TearDown() override {
    if (IsSkipped()) return;
    EXPECT_EQ(blas_threads(), 2);
    set_blas_threads(former_);
  }

  int (*blas_threads)() = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT,
                                                            "openblas_get_num_threads"));
  void (*set_blas_threads)(int) =
      reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "openblas_set_num_threads"));

 private:
  int former_ = 1;
};

TEST_F(Tasks, GiveTheSameBitsOnAnyNumberOfThreads) {
  const Matrix A = Matrix::Random(150, 700);
  const auto products = [&](int threads) {
    const ScopedExecution scope({threads});
    std::vector<Matrix> all(7);
    parallel_tasks(7, [&](Index task) {
      EXPECT_EQ(blas_threads(), 1);
      EXPECT_EQ(thread_count(), 1);
      const MatrixRef part = MatrixRef(A).middleCols(task, 600);
      all[task] = linalg::product(part, part.transpose());
    });
    return all;
  };
  EXPECT_TRUE(products(1) == products(3));
}

TEST_F(Tasks, RethrowTheFirstFailureAndStopLaterTasks) {
  const ScopedExecution scope({3});
  std::atomic<bool> second_has_failed{false};
  const auto task = [&](Index index) {
    if (index > 1) work_for_ever();
    if (index == 1) {
      second_has_failed = true;
      throw std::range_error("second");
    }
    while (!second_has_failed) checkpoint();
    throw std::domain_error("first");
  };
  EXPECT_THROW(parallel_tasks(9, task), std::domain_error);
}

TEST_F(Tasks, AreCancelledWhetherTheCallerWorksOrWaits) {
  const std::thread::id caller = std::this_thread::get_id();
  for (const bool caller_works : {true, false}) {
    std::atomic<int> started{0};
    int polls = 0;
    const ScopedExecution scope({2, [&](const char*, Index, Index) {
                                   if (++polls == 2) throw std::range_error("cancelled");
                                 }});
    const auto task = [&](Index) {
      for (++started; started < 2;) std::this_thread::yield();
      if (caller_works || std::this_thread::get_id() != caller) work_for_ever();
    };
    EXPECT_THROW(parallel_tasks(2, task), std::range_error);
  }
}

TEST_F(Tasks, ReportOnlyTheOuterStage) {
  Index reached = 0;
  const ScopedExecution scope({3, [&](const char* stage, Index done, Index) {
                                 if (!stage) return;
                                 EXPECT_STREQ(stage, "outer");
                                 reached = done;
                               }});
  const auto task = [](Index) { Progress("inner", 1).advance(); };
  parallel_tasks(20, task);
  Progress progress("outer", 20);
  parallel_tasks(20, task, &progress);
  EXPECT_EQ(reached, 20);
}

TEST_F(Tasks, NestAndRunBesideOtherCallers) {
  std::atomic<int> done{0};
  const auto caller = [&] {
    const ScopedExecution scope({2});
    for (int round = 0; round < 20; ++round) {
      parallel_tasks(3, [&](Index) { parallel_tasks(2, [&](Index) { done += blas_threads(); }); });
    }
  };
  std::thread other(caller);
  caller();
  other.join();
  EXPECT_EQ(done, 2 * 20 * 3 * 2);
}

// Both chunks wait for each other, so a helper takes one. Returns how many loops it has helped
// with.
int loops_that_the_helper_has_seen() {
  thread_local int seen = 0;
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> started{0}, found{0};
  parallel_for(2, 1, [&](Index, Index) {
    for (++started; started < 2;) std::this_thread::yield();
    if (std::this_thread::get_id() != caller) found = ++seen;
  });
  return found;
}

TEST(KeptThreads, ServeEveryLoopOfAStageAndEndWithIt) {
  const ScopedExecution scope({2});
  for (int stage = 0; stage < 2; ++stage) {
    const Progress progress("outer", 1);
    for (int loop = 1; loop <= 4; ++loop) {
      const KeptThreads inner;
      EXPECT_EQ(loops_that_the_helper_has_seen(), loop);
      if (loop == 2)
        std::this_thread::sleep_for(std::chrono::milliseconds(20));  // It falls asleep.
    }
  }
  EXPECT_EQ(loops_that_the_helper_has_seen(), 1);
}

TEST(KeptThreads, RunEachChunkOnceAndOutliveAFailure) {
  const ScopedExecution scope({5});
  const KeptThreads kept;
  for (Index loop = 0; loop < 500; ++loop) {
    std::vector<int> visits(2 + loop % 7);
    parallel_for(visits.size(), 1, [&](Index chunk, Index) { ++visits[chunk]; });
    ASSERT_EQ(visits, std::vector<int>(visits.size(), 1));
    if (loop % 100 > 0) continue;
    EXPECT_THROW(parallel_for(9, 1, [](Index, Index) { throw std::range_error("failed"); }),
                 std::range_error);
  }
}

TEST(Execution, CallbackDoesNotHearOfItsOwnCalls) {
  int heard = 0;
  const ScopedExecution scope({1, [&](const char*, Index, Index) {
                                 ++heard;
                                 Progress("inner", 1).advance();
                               }});
  Progress("outer", 1).advance();
  EXPECT_EQ(heard, 2);
}

}  // namespace
}  // namespace rmtfast
