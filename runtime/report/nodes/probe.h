#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "runtime/report/nodes/nvml.h"

namespace troupe {

/// Looks at this machine and its processes. Its answers are JSON objects, as text.
class Probe {
 public:
  /// The git repository is the one around `project`, or else around the current folder.
  explicit Probe(const std::filesystem::path& project);

  /// The fields of wandb-metadata.json that do not change, for this program.
  const std::string& facts() const { return facts_; }
  /// What a process has used so far, and uses now. Nothing once it has ended.
  std::optional<std::string> usage_of(pid_t process) const;

 private:
  Nvml nvml_;
  std::string facts_;
};

}  // namespace troupe
