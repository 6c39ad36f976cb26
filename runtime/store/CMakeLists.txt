troupe_library(store
  SOURCES
    aws_profile.cpp http.cpp local_store.cpp memory_store.cpp s3_checksums.cpp s3_client.cpp
    s3_credentials.cpp s3_http.cpp s3_store.cpp
  PUBLIC troupe_core
  PRIVATE
    absl::strings absl::time CURL::libcurl nlohmann_json::nlohmann_json OpenSSL::Crypto
    PkgConfig::isal pugixml::pugixml)
