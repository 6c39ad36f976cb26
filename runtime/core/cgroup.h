#pragma once

#include <filesystem>
#include <limits>

namespace troupe {

struct CgroupLimits {
  size_t memory_bytes = std::numeric_limits<size_t>::max();
  double core_count = std::numeric_limits<double>::infinity();
};

/// The tightest limits of this process's cgroups and their ancestors, in cgroup v1 and v2. `root`
/// holds proc/ and sys/.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

}  // namespace troupe
