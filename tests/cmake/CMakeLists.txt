foreach(case IN ITEMS
    old_cmake old_compiler unsupported_host_compiler missing_cudnn stale_mutation_pattern)
  add_test(NAME Configure.Rejects.${case}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/configure_test.sh ${case})
  set_tests_properties(Configure.Rejects.${case} PROPERTIES
    SKIP_RETURN_CODE 77 TIMEOUT 300
    ENVIRONMENT "CMAKE=${CMAKE_COMMAND};CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")
endforeach()
