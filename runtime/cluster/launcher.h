#pragma once

#include <functional>

#include "runtime/job/job.h"
#include "runtime/net/host_port.h"

namespace troupe {

inline constexpr uint16_t kUsualPort = 29'500;

/// What the program that started this process says of its place in the job.
struct Placement {
  std::string launcher;
  std::vector<NodeName> nodes;  ///< Those to run here, the coordinator first. There may be none.
  std::optional<HostPort> coordinator;
  std::optional<HostPort> own;  ///< Where the others expect this process.
  int workers = 0;              ///< These two are the job's, where the launcher does not set them.
  int shards = 0;
};

using Variables = std::function<std::optional<std::string>(const std::string& name)>;

/// Nothing if no known launcher has set its variables. Throws InputError if they make no sense.
std::optional<Placement> find_placement(const ClusterSettings& cluster, const Variables& variables);

}  // namespace troupe
