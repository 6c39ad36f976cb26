troupe_test(cluster SOURCES cluster_test.cpp LINKS troupe_cluster absl::strings yaml-cpp)
