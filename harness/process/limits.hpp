#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "harness/base/files.hpp"

namespace fxr {

/// The tightest limits of a process's control groups and of all the groups above them.
struct GroupLimits {
  std::optional<std::int64_t> bytes{};
  std::optional<std::int64_t> cores{};  ///< rounded up
};

/// `membership` is the text of /proc/self/cgroup, and `root` is where the groups are mounted.
GroupLimits group_limits(std::string_view membership, const fs::path& root);

/// What this machine, or the container or batch job, has in all.
std::int64_t total_memory();
std::int64_t available_cores();

}  // namespace fxr
