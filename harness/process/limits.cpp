#include "harness/process/limits.hpp"

#include <sched.h>
#include <unistd.h>

#include <fstream>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// A limit that is not set reads as `max` or -1, and neither leaves a positive number.
void tighten(std::optional<std::int64_t>& limit, std::int64_t value) {
  if (value > 0) limit = std::min(limit.value_or(value), value);
}

void read_group(const fs::path& group, GroupLimits& limits) {
  for (const auto* name : {"memory.max", "memory.limit_in_bytes"}) {
    std::int64_t bytes = 0;
    std::ifstream(group / name) >> bytes;
    tighten(limits.bytes, bytes);
  }
  std::int64_t quota = 0;
  std::int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0) tighten(limits.cores, (quota + period - 1) / period);
}

const GroupLimits& own_limits() {
  constexpr const char* kMembership = "/proc/self/cgroup";
  static const GroupLimits limits =
      group_limits(is_present(kMembership) ? read_file(kMembership) : "0::/", "/sys/fs/cgroup");
  return limits;
}

}  // namespace

GroupLimits group_limits(std::string_view membership, const fs::path& root) {
  GroupLimits limits;
  // Each line is `ID:CONTROLLERS:PATH`. Version 1 mounts each set of controllers by its name.
  for (const auto line : lines(membership)) {
    const auto fields = split(line, ':');
    if (fields.size() < 3) continue;
    fs::path group = root / fields[1];
    // A container may be told its path on the host, and have its own group mounted as the root.
    read_group(group, limits);
    const fs::path path(line.substr(fields[0].size() + fields[1].size() + 2));
    for (const auto& part : path.relative_path()) read_group(group /= part, limits);
  }
  return limits;
}

std::int64_t total_memory() {
  const std::int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(physical, own_limits().bytes.value_or(physical));
}

std::int64_t available_cores() {
  cpu_set_t set;
  const std::int64_t cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
  return std::min(cores, own_limits().cores.value_or(cores));
}

}  // namespace fxr
