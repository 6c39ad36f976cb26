#pragma once

#include "apps/run_job.h"
#include "runtime/net/tcp_transport.h"

namespace troupe {

/// What the nodes that one `troupe node` runs have in common.
struct NodeSite {
  const Job& job;
  const NodeOptions& options;
  const TcpTransport& transport;
  std::shared_ptr<const Interruption> interruption;
  std::optional<HostPort> coordinator;  ///< If it is not known, the coordinator leaves it in --out.
  std::optional<HostPort> bind;
  std::optional<HostPort> advertised;

  /// Where the checkpoints of the run in `out` are.
  std::shared_ptr<Store> checkpoints_in(const std::string& out) const;
};

/// Small files among the checkpoints, by which nodes that cannot reach each other still get word.
inline constexpr const char* kAddressNote = "coordinator-address";
inline constexpr const char* kTokenNote = "coordinator-token";
inline constexpr const char* kEndNote = "job-ended";
/// Nothing if it cannot be read.
std::optional<std::string> read_note(const Store& store, const std::string& name);

/// Both return the exit status. A member is a shard or a worker; an index below 0 asks for any.
int run_coordinator(const NodeSite& site);
int run_member(const NodeSite& site, NodeName name);

}  // namespace troupe
