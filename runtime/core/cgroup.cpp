#include "runtime/core/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string>

namespace troupe {
namespace {

/// An unlimited resource reads "max" or -1, and so leaves `limits` as they are.
void apply_limits_of_directory(const std::filesystem::path& directory, CgroupLimits& limits) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (size_t bytes = 0; std::ifstream(directory / name) >> bytes)
      limits.memory_bytes = std::min(limits.memory_bytes, bytes);
  }
  double quota_us = 0;
  double period_us = 0;
  if (!(std::ifstream(directory / "cpu.max") >> quota_us >> period_us)) {
    std::ifstream(directory / "cpu.cfs_quota_us") >> quota_us;
    std::ifstream(directory / "cpu.cfs_period_us") >> period_us;
  }
  if (quota_us > 0 && period_us > 0)
    limits.core_count = std::min(limits.core_count, quota_us / period_us);
}

}  // namespace

CgroupLimits read_cgroup_limits(const std::filesystem::path& root) {
  CgroupLimits limits;
  // A line is ID:CONTROLLERS:PATH. Version 2 lists no controllers, and is mounted one level higher.
  std::ifstream lines(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    std::filesystem::path directory = root / "sys/fs/cgroup" / controllers;
    apply_limits_of_directory(directory, limits);
    for (const auto& component : std::filesystem::path(path).relative_path())
      apply_limits_of_directory(directory /= component, limits);
  }
  return limits;
}

}  // namespace troupe
