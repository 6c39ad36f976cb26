add_executable(step_bench EXCLUDE_FROM_ALL step_bench.cpp)
target_link_libraries(step_bench PRIVATE troupe_cpu troupe_data troupe_models CLI11::CLI11)

add_executable(wire_bench EXCLUDE_FROM_ALL wire_bench.cpp ../apps/process_setup.cpp)
target_link_libraries(wire_bench PRIVATE troupe_actors troupe_cpu cppzmq PkgConfig::zmq)

add_executable(api_bench EXCLUDE_FROM_ALL api_bench.cpp)
target_link_libraries(api_bench PRIVATE Troupe::troupe)
