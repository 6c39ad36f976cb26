troupe_library(command SOURCES command.cpp PUBLIC troupe_test_support nlohmann_json::nlohmann_json)
target_compile_options(troupe_command PRIVATE -O0)
target_compile_definitions(troupe_command PUBLIC TROUPE_PROGRAM="$<TARGET_FILE:troupe>")

troupe_test(apps
  SOURCES api_test.cpp data_file_test.cpp defaults_test.cpp format_1_test.cpp hit_rate_test.cpp
    holdout_test.cpp job_commands_test.cpp
    node_test.cpp ownership_test.cpp recommender_test.cpp report_test.cpp resume_test.cpp
    run_test.cpp signals_test.cpp warm_start_test.cpp
  LINKS troupe_checkpoint troupe_command troupe_text cppzmq PkgConfig::zmq pugixml::pugixml)
add_executable(users_program users_program.cpp)
target_link_libraries(users_program PRIVATE Troupe::troupe troupe_options)
target_compile_options(users_program PRIVATE -O0)
set_target_properties(users_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_compile_definitions(apps_test PRIVATE TROUPE_USERS_PROGRAM="$<TARGET_FILE:users_program>")
add_dependencies(apps_test troupe users_program early_stop lion logistic resnet)

find_package(CUDAToolkit QUIET)
file(GLOB oracle_headers CONFIGURE_DEPENDS ${PROJECT_BINARY_DIR}/oracle-venv/lib/*/site-packages/nvidia/*/include)
find_path(nvml_INCLUDE_DIR nvml.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${oracle_headers})
if(nvml_INCLUDE_DIR)
  add_library(nvidia-ml SHARED nvml_mock.cpp)
  target_include_directories(nvidia-ml SYSTEM PRIVATE ${nvml_INCLUDE_DIR})
  set_target_properties(nvidia-ml PROPERTIES
    SOVERSION 1 CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_definitions(apps_test PRIVATE TROUPE_NVML_MOCK_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
  add_dependencies(apps_test nvidia-ml)
endif()
