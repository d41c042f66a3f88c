#include "base/host.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <thread>

#if __has_include(<sys/resource.h>)
#include <sys/resource.h>
#include <unistd.h>
#endif
#ifdef __linux__
#include <sched.h>
#include <sys/mman.h>
#endif

namespace rmtfast {
namespace {

constexpr double kNoLimit = std::numeric_limits<double>::infinity();

// The next number of a file. "max", −1 and a missing file all mean that there is no limit.
double next_limit(std::istream&& file) {
  double value = 0;
  return file >> value && value > 0 ? value : kNoLimit;
}

// Lowers `limits` to those of one group. Version 2 has the first file of each pair.
void apply_group(const std::string& folder, CgroupLimits& limits) {
  for (const char* name : {"/memory.max", "/memory.limit_in_bytes"})
    limits.bytes = std::min(limits.bytes, next_limit(std::ifstream(folder + name)));
  double quota = 0, period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, quota / period);
}

}  // namespace

CgroupLimits cgroup_limits(const std::string& root) {
  const std::string mounts = root + "/sys/fs/cgroup/";
  CgroupLimits limits;
  // Each line is "number:controllers:path", and version 2 names no controllers.
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    // A container may see its own group at the top of the mount, whatever the path says.
    apply_group(mounts + controllers, limits);
    if (path.rfind("/..", 0) == 0) continue;  // The group lies outside the mount.
    for (; path.size() > 1 && path[0] == '/'; path.erase(path.rfind('/')))
      apply_group(mounts + controllers + path, limits);
  }
  return limits;
}

double memory_limit() {
  double limit = cgroup_limits().bytes;
#if __has_include(<sys/resource.h>)
  const double pages = static_cast<double>(sysconf(_SC_PHYS_PAGES));
  if (pages > 0) limit = std::min(limit, pages * static_cast<double>(sysconf(_SC_PAGESIZE)));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit cap{};
    if (getrlimit(resource, &cap) == 0) limit = std::min(limit, static_cast<double>(cap.rlim_cur));
  }
#endif
  return limit;
}

int usable_cores() {
  // Files are too slow to read at every call, but the affinity is not.
  // Converting an infinity, even speculatively, would raise a flag that NumPy reports.
  static const int quota = std::lround(std::ceil(std::fmin(cgroup_limits().cores, 1e6)));
  static const int installed = std::max(1u, std::thread::hardware_concurrency());
  int cores = installed;
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
#endif
  return std::min(cores, quota);
}

void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kHugePage = std::size_t{1} << 21;
  if (bytes < 2 * kHugePage) return;
  const std::size_t skipped = kHugePage - reinterpret_cast<std::uintptr_t>(start) % kHugePage;
  // It is only advice, so a refusal changes nothing.
  madvise(static_cast<char*>(start) + skipped, (bytes - skipped) / kHugePage * kHugePage,
          MADV_HUGEPAGE);
#endif
}

}  // namespace rmtfast
