troupe_library(retrieval
  SOURCES item_block.cpp ranking.cpp search.cpp
  PUBLIC troupe_cpu troupe_eval
  PRIVATE absl::flat_hash_set OpenMP::OpenMP_CXX)

target_compile_options(troupe_retrieval PRIVATE ${troupe_loop_options})
set_source_files_properties(item_block.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
