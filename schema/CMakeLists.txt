set(CAPNPC_SRC_PREFIX ${PROJECT_SOURCE_DIR})
set(CAPNPC_OUTPUT_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${CAPNPC_OUTPUT_DIR})
capnp_generate_cpp(sources headers checkpoint.capnp wire.capnp)

add_library(troupe_schema STATIC ${sources})
target_include_directories(troupe_schema SYSTEM PUBLIC ${CAPNPC_OUTPUT_DIR})
target_link_libraries(troupe_schema PUBLIC CapnProto::capnp)
# Generated sources need it too, and cannot include it.
target_compile_options(troupe_schema PUBLIC -include${CMAKE_CURRENT_SOURCE_DIR}/kj_comparisons.h)

set(events ${CAPNPC_OUTPUT_DIR}/schema/events.pb)
add_custom_command(OUTPUT ${events}.h ${events}.cc DEPENDS events.proto
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR} --cpp_out=${CAPNPC_OUTPUT_DIR}
    ${CMAKE_CURRENT_SOURCE_DIR}/events.proto)
target_sources(troupe_schema PRIVATE ${events}.cc)
target_link_libraries(troupe_schema PUBLIC protobuf::libprotobuf)
