# Objects, since a static library would drop tests that nothing refers to.
add_library(troupe_backend_suite OBJECT backend_suite.cpp program_tests.cpp search_tests.cpp
  update_tests.cpp)
target_link_libraries(troupe_backend_suite
  PUBLIC troupe_op_cases troupe_models troupe_retrieval troupe_test_support)
target_compile_options(troupe_backend_suite PRIVATE -O1)
