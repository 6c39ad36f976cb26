troupe_library(eval
  SOURCES auc.cpp check.cpp metrics.cpp users_metrics.cpp
  PUBLIC troupe_core
  PRIVATE absl::flat_hash_map)
