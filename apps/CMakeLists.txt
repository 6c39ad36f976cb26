# The installed library. It holds the commands, and all of the libraries before it.
add_library(troupe_library SHARED
  cluster_commands.cpp doctor_command.cpp eval_command.cpp export_command.cpp hit_rate_command.cpp
  hosting.cpp init_command.cpp main.cpp node_command.cpp node_coordinator.cpp node_member.cpp
  predict_command.cpp process_setup.cpp recommend_command.cpp report_commands.cpp run_command.cpp
  run_from_code.cpp run_job.cpp run_on_s3.cpp saved_recommender.cpp sweep_command.cpp
  validate_command.cpp
  # Users may call parts of these that nothing of ours does.
  $<TARGET_OBJECTS:troupe_models>)
add_library(Troupe::troupe ALIAS troupe_library)
set_target_properties(troupe_library PROPERTIES
  OUTPUT_NAME troupe EXPORT_NAME troupe
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(troupe_library INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(troupe_library PUBLIC cxx_std_20)
target_link_libraries(troupe_library PRIVATE
  troupe_actors troupe_training CLI11::CLI11 CapnProto::capnp PkgConfig::zmq ZLIB::ZLIB)
target_link_options(troupe_library PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic-functions)
target_compile_definitions(troupe_library PRIVATE TROUPE_VERSION="${PROJECT_VERSION}")
troupe_embed(troupe_library
  templates/classifier.yaml templates/click.yaml templates/hit-rate.yaml templates/onnx.yaml
  templates/two-tower.yaml)
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
if(TARGET troupe_cuda)
  add_dependencies(troupe_library troupe_cuda)
endif()

add_executable(troupe troupe.cpp)
target_link_libraries(troupe PRIVATE Troupe::troupe)
