troupe_library(actors
  SOURCES
    aggregator_actor.cpp clerk_actor.cpp coordinator_actor.cpp device_actor.cpp node_actor.cpp
    relay.cpp shard_actor.cpp stage.cpp worker_actor.cpp
    hosts/child_process.cpp hosts/live_host.cpp hosts/simulator.cpp hosts/supervisor.cpp
  PUBLIC troupe_roles troupe_simulation
  PRIVATE absl::cleanup caf)
