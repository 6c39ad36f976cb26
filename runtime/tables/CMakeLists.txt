troupe_library(tables
  SOURCES record_index.cpp record_set.cpp row_store.cpp table.cpp
  PUBLIC troupe_cpu absl::flat_hash_map)

target_compile_options(troupe_tables PRIVATE ${troupe_loop_options})
set_source_files_properties(row_store.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
