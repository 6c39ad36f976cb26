troupe_library(bound_graph SOURCES bound_graph.cpp PUBLIC troupe_op_cases troupe_cpu GTest::gtest)

troupe_test(cpu
  SOURCES backend_test.cpp norms_test.cpp products_test.cpp suite_test.cpp
  LINKS troupe_backend_suite troupe_bound_graph OpenMP::OpenMP_CXX)
troupe_test(cpu_allocation SOURCES allocation_test.cpp LINKS troupe_bound_graph ${CMAKE_DL_LIBS})

# The same tests, as older CPUs would run them.
foreach(isa IN ITEMS AVX512_CORE AVX2 SSE41)
  add_test(NAME Cpu.LimitedTo${isa} COMMAND cpu_test --gtest_brief=1)
  set_tests_properties(Cpu.LimitedTo${isa} PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa})
endforeach()

foreach(setting IN ITEMS OMP_THREAD_LIMIT=2 OMP_DYNAMIC=true)
  add_test(NAME Cpu.With${setting} COMMAND cpu_test --gtest_filter=CpuProducts.OneByOne*)
  set_tests_properties(Cpu.With${setting} PROPERTIES ENVIRONMENT ${setting} TIMEOUT 300)
endforeach()
