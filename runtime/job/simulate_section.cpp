#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "runtime/job/sections.h"

namespace troupe {
namespace {

constexpr Bounds kSeconds{0, 1e6};

Fault read_fault(const Setting& in, const ClusterSettings& cluster) {
  in.allow({"type", "at", "seconds", "node"});
  Fault fault{static_cast<Fault::Kind>(in["type"].choice(
                  {"crash", "crash_in_save", "freeze", "partition", "disk_full"})),
              in["at"].number(kSeconds)};
  in["seconds"].read(fault.seconds, kSeconds);
  for (const Setting& node : in["node"].one_or_more())
    fault.nodes.push_back(read_node(node, cluster));
  if (fault.nodes.empty() != (fault.kind == Fault::Kind::disk_full)) {
    in["node"].refuse(fault.nodes.empty() ? "is missing"
                                          : "does not apply: all nodes share the disk");
  }
  return fault;
}

}  // namespace

NodeName read_node(const Setting& setting, const ClusterSettings& cluster) {
  const std::vector<NodeName> nodes = cluster.nodes();
  const auto found = std::ranges::find(nodes, setting.text(), &NodeName::text);
  if (found == nodes.end()) {
    setting.refuse(
        "must name a node of this cluster, such as `coordinator`, `shard 0` or `worker 0`");
  }
  return *found;
}

Scenario read_scenario(const Setting& simulate, const ClusterSettings& cluster) {
  simulate.allow({"seed", "arithmetic", "step_ms", "jitter", "update_ms", "stragglers",
                  "latency_ms", "bandwidth_gbps", "loss", "duplication", "reordering", "faults",
                  "random_faults"});
  Scenario scenario;
  simulate["seed"].read(scenario.seed, 0, std::numeric_limits<uint64_t>::max());
  simulate["arithmetic"].read(scenario.has_arithmetic);
  simulate["step_ms"].read(scenario.step_ms, {0.001, 1e7});
  simulate["jitter"].read(scenario.jitter, kBelowOne);
  simulate["update_ms"].read(scenario.update_ms, {0, 1e7});
  for (const Setting& straggler : simulate["stragglers"].items()) {
    straggler.allow({"worker", "slowdown"});
    const int worker = straggler["worker"].whole(0, ClusterSettings::kMaxWorkers);
    if (worker >= cluster.workers) {
      straggler["worker"].refuse(
          fmt::format("is counted from 0, and cluster.workers is only {}", cluster.workers));
    }
    scenario.stragglers[worker] = straggler["slowdown"].number({1, 1e4});
  }

  simulate["latency_ms"].read(scenario.latency_ms, {0, 1e5});
  simulate["bandwidth_gbps"].read(scenario.bandwidth_gbps, {1e-3});
  simulate["loss"].read(scenario.loss, kBelowOne);
  simulate["duplication"].read(scenario.duplication, kShare);
  simulate["reordering"].read(scenario.reordering, kShare);

  for (const Setting& fault : simulate["faults"].items())
    scenario.faults.push_back(read_fault(fault, cluster));
  const Setting random = simulate["random_faults"];
  random.allow({"count", "within_seconds"});
  random["count"].read(scenario.random_faults, 0, 100'000);
  random["within_seconds"].read(scenario.random_faults_within_seconds, kSeconds);
  return scenario;
}

}  // namespace troupe
