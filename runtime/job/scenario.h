#pragma once

#include <map>
#include <vector>

#include "runtime/job/node_name.h"

namespace troupe {

struct Fault {
  enum class Kind : uint8_t {
    crash,          ///< The node dies, and loses what it has not synced.
    crash_in_save,  ///< The same, in the middle of its next work on a checkpoint.
    freeze,         ///< The node does nothing for a while.
    partition,      ///< Nothing passes between the nodes and all others for a while.
    disk_full,
  };

  Kind kind = Kind::crash;
  double at_seconds = 0;
  double seconds = 1;  ///< How long it lasts. For a crash: until the node is started again.
  std::vector<NodeName> nodes;
};

/// The world that `--mode simulate` runs a job in. Its times are virtual.
struct Scenario {
  uint64_t seed = 0;
  bool has_arithmetic = true;

  double step_ms = 10;               ///< To compute one batch.
  double jitter = 0.05;              ///< Step times vary by up to this share, either way.
  double update_ms = 0;              ///< For one shard to apply a push of the whole model.
  std::map<int, double> stragglers;  ///< How many times slower these workers are.

  double latency_ms = 0.1;
  double bandwidth_gbps = 10;  ///< Of each node, each way.
  double loss = 0;             ///< Chances, for each packet.
  double duplication = 0;
  double reordering = 0;

  std::vector<Fault> faults;
  int random_faults = 0;
  double random_faults_within_seconds = 10;
};

}  // namespace troupe
