// What the machine, the container and the process's own limits allow.
#pragma once

#include <limits>
#include <string>

#include "rmtfast/execution.hpp"

namespace rmtfast {

struct CgroupLimits {
  double bytes = std::numeric_limits<double>::infinity();
  double cores = std::numeric_limits<double>::infinity();
};

// The least limits of this process's control groups and their ancestors, in version 1 or 2.
// `root` is put before the paths /proc and /sys.
CgroupLimits cgroup_limits(const std::string& root = "");

// In bytes: the least of physical memory, the control groups' limits and the process's own.
double memory_limit();

// Asks Linux for huge pages under a large new buffer, as NumPy does. They take fewer page faults.
void prefer_huge_pages(void* start, std::size_t bytes);

}  // namespace rmtfast
