troupe_library(params
  SOURCES applied_set.cpp layout.cpp parameter_store.cpp schedule.cpp
  PUBLIC troupe_graph absl::flat_hash_map)
