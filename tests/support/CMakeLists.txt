troupe_library(test_support SOURCES files.cpp small_job.cpp PUBLIC troupe_core GTest::gmock)
target_compile_definitions(troupe_test_support PUBLIC TROUPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
