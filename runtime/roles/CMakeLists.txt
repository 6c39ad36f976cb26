troupe_library(roles
  SOURCES
    actor_host.cpp agenda.cpp aggregator.cpp archivist.cpp cluster_node.cpp company.cpp
    coordinator.cpp coordinator_actors.cpp coordinator_cuts.cpp
    exchange.cpp lease_book.cpp member.cpp roster.cpp saver.cpp shard.cpp updater.cpp
    worker.cpp workload.cpp
  PUBLIC troupe_report)
