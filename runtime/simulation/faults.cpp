#include "runtime/simulation/faults.h"

#include <cmath>

namespace troupe {
namespace {

/// Each role is as likely as the others, however many workers there are.
NodeName random_node(const ClusterSettings& cluster, Dice& dice) {
  const std::array counts{1, cluster.shards, cluster.workers};
  const uint32_t role = dice.below(counts.size());
  return {static_cast<Role>(role), static_cast<int>(dice.below(counts.at(role)))};
}

Fault random_fault(const Job& job, Dice& dice) {
  Fault fault{
      static_cast<Fault::Kind>(dice.below(static_cast<uint32_t>(Fault::Kind::disk_full) + 1)),
      dice.unit() * job.scenario.random_faults_within_seconds};
  // From 1 ms, which races with packets under way, to 4 s, which outlasts every short deadline.
  fault.seconds = 0.001 * std::pow(4000, dice.unit());
  if (fault.kind == Fault::Kind::disk_full) return fault;
  do {
    fault.nodes.push_back(random_node(job.cluster, dice));
  } while (dice.chance(0.25));
  return fault;
}

}  // namespace

std::vector<Fault> faults_of(const Job& job, Dice& dice) {
  std::vector<Fault> faults = job.scenario.faults;
  for (int i = 0; i < job.scenario.random_faults; ++i) faults.push_back(random_fault(job, dice));
  return faults;
}

}  // namespace troupe
