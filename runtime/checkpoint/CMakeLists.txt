troupe_library(checkpoint
  SOURCES catalogue.cpp manifest.cpp row_files.cpp shard_file.cpp steering.cpp
  PUBLIC troupe_eval troupe_params troupe_store troupe_tables
  PRIVATE troupe_schema)
