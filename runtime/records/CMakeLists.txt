troupe_library(records
  SOURCES
    array_folder.cpp cache.cpp catalogue.cpp dictionary.cpp embeddings.cpp groups.cpp holdout.cpp
    prepare.cpp sample_order.cpp sample_writer.cpp samples.cpp
  PUBLIC troupe_text
  PRIVATE absl::strings)
