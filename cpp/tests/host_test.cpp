#include "base/host.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "base/constants.hpp"
#include "base/parallel.hpp"

namespace rmtfast {
namespace {

// The limits of a made-up process: its /proc/self/cgroup, and files below /sys/fs/cgroup.
CgroupLimits limits_from(const std::string& groups,
                         const std::map<std::string, std::string>& files) {
  namespace fs = std::filesystem;
  const fs::path root = testing::TempDir() + "rmtfast_cgroup_" + std::to_string(getpid());
  const auto write = [](const fs::path& path, const std::string& text) {
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text << "\n";
  };
  write(root / "proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  const CgroupLimits limits = cgroup_limits(root.string());
  fs::remove_all(root);
  return limits;
}

TEST(Cgroups, TheLeastOfNestedLimitsCounts) {
  const CgroupLimits limits =
      limits_from("0::/jobs/7/step:1", {{"memory.max", "9000"},
                                        {"jobs/cpu.max", "800000 100000"},
                                        {"jobs/7/memory.max", "4000"},
                                        {"jobs/7/cpu.max", "max 100000"},
                                        {"jobs/7/step:1/memory.max", "max"},
                                        {"jobs/7/step:1/cpu.max", "250000 100000"},
                                        {"jobs/8/memory.max", "1"}});
  EXPECT_EQ(limits.bytes, 4000);
  EXPECT_EQ(limits.cores, 2.5);
}

TEST(Cgroups, VersionOneHasATreeForEachController) {
  const CgroupLimits limits = limits_from("5:cpu,cpuacct:/a/b\n4:memory:/docker/unseen\n0::/",
                                          {{"cpu,cpuacct/a/cpu.cfs_quota_us", "150000"},
                                           {"cpu,cpuacct/a/cpu.cfs_period_us", "50000"},
                                           {"cpu,cpuacct/a/b/cpu.cfs_quota_us", "-1"},
                                           {"cpu,cpuacct/a/b/cpu.cfs_period_us", "100000"},
                                           {"memory/memory.limit_in_bytes", "6000"}});
  EXPECT_EQ(limits.bytes, 6000);
  EXPECT_EQ(limits.cores, 3);
}

TEST(Cgroups, WhatCannotBeReadIsNoLimit) {
  for (const char* groups : {"", "nonsense", "0::/", "0::/../outside", "0::relative"}) {
    const CgroupLimits limits = limits_from(groups, {{"memory.max", ""}, {"cpu.max", "5 0"}});
    EXPECT_EQ(limits.bytes, kInfinity);
    EXPECT_EQ(limits.cores, kInfinity);
  }
}

#ifdef __linux__
TEST(Cores, TheDefaultThreadCountFollowsTheAffinity) {
  cpu_set_t former, one;
  ASSERT_EQ(sched_getaffinity(0, sizeof former, &former), 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(thread_count(), 1);
  sched_setaffinity(0, sizeof former, &former);
}
#endif

}  // namespace
}  // namespace rmtfast
