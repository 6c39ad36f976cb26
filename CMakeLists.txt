if(CMAKE_VERSION VERSION_LESS 4.4)
  message(FATAL_ERROR "Troupe needs CMake 4.4 or later, but this is CMake ${CMAKE_VERSION}. "
    "README.md says where to get it.")
endif()
cmake_minimum_required(VERSION 4.4)
project(Troupe VERSION 0.1.0 LANGUAGES C CXX)

option(TROUPE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TROUPE_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)

# A folder uses only those before it.
foreach(folder IN ITEMS
    schema runtime/core runtime/store runtime/text runtime/graph runtime/cpu gpu runtime/devices
    runtime/params runtime/tables runtime/data runtime/records runtime/eval runtime/retrieval
    runtime/checkpoint runtime/models runtime/onnx runtime/net runtime/job runtime/report
    runtime/cluster runtime/roles runtime/training runtime/simulation actors apps)
  add_subdirectory(${folder})
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples/api)
  include(cmake/Install.cmake)
endif()

if(TROUPE_TESTS)
  add_subdirectory(bench)
  enable_testing()
  add_subdirectory(tests)
endif()
