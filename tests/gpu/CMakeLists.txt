troupe_test(gpu
  SOURCES cuda_backend_test.cpp cuda_module_test.cpp job_test.cpp
  LINKS troupe_backend_suite troupe_command troupe_devices)
add_dependencies(gpu_test users_program)

if(TARGET troupe_cuda)
  add_dependencies(gpu_test troupe_cuda)
  troupe_test(gpu_plan
    SOURCES cudnn_descriptors_test.cpp product_plan_test.cpp steps_test.cpp
    LINKS troupe_gpu troupe_op_cases)
endif()

add_test(NAME Bundle.RunsInABareRootFileSystem
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/bundle_test.sh ${PROJECT_BINARY_DIR})
set_tests_properties(Bundle.RunsInABareRootFileSystem PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)
