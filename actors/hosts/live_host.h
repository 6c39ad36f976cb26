#pragma once

#include <filesystem>

#include "actors/hosts/venue.h"
#include "actors/stage.h"

namespace troupe {

/// Runs a whole job in this process. Several may run at once.
JobResult run_in_threads(const Venue& venue);

/// Runs one node of a job whose other nodes are processes with sockets in `socket_folder`. A shard
/// or worker's result is empty, but for its failure if it had to give up.
JobResult run_as_process(const Venue& venue, NodeName name,
                         const std::filesystem::path& socket_folder);

/// Runs one node of a job on many hosts. `watch` is called with each tick, and ends the node by
/// returning false.
JobResult run_as_node(const Venue& venue, NodeName name, std::unique_ptr<Endpoint> endpoint,
                      const std::function<bool(NodeHandle&)>& watch);

}  // namespace troupe
