set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The GPU module links our static libraries too.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The installed library shows only what include/troupe/ declares.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# A project that fetches Troupe and names no build type still wants a quick one.
if(NOT PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Only the kernels gain from -O3, and they ask for it.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_library(troupe_options INTERFACE)
target_include_directories(troupe_options INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
# -Wno-cpp: Debian's Abseil includes <ciso646>, whose #warning appears even in a system header.
# -Wno-subobject-linkage: GCC takes each source of a unity build for a header.
target_compile_options(troupe_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers;-Wno-cpp>"
  "$<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage;-fopenmp-simd>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${TROUPE_WERROR}>>:-Werror>")

# For loops that the compiler vectorises. Without contraction, a loop's tail rounds as its vector
# body does.
set(troupe_loop_options -fno-math-errno -fno-trapping-math -ffp-contract=off)

# troupe_library(name SOURCES ... [PUBLIC ...] [PRIVATE ...]) makes the static library troupe_<name>.
function(troupe_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(troupe_${name} STATIC ${arg_SOURCES})
  target_link_libraries(troupe_${name} PUBLIC troupe_options ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# troupe_test(name SOURCES ... LINKS ...) makes the GoogleTest program <name>_test.
function(troupe_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE troupe_test_support GTest::gmock_main ${arg_LINKS})
  # Test code is slow to optimise and quick to run.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 600 ENVIRONMENT RC_PARAMS=seed=1
      ENVIRONMENT_MODIFICATION AWS_EC2_METADATA_DISABLED=set:true)
endfunction()

# troupe_embed(target FILE...) lets the target include each FILE.inc, as a string literal.
function(troupe_embed target)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  foreach(file IN LISTS ARGN)
    file(READ ${file} text)
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${folder}/${file}.inc
      CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()
