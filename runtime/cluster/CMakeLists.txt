troupe_library(cluster
  SOURCES
    fallback_store.cpp guest.cpp launch_files.cpp launcher.cpp reception.cpp remote_files.cpp
    uploader.cpp
  PUBLIC troupe_report nlohmann_json::nlohmann_json
  PRIVATE absl::strings)
