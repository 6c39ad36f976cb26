troupe_library(ledger SOURCES ledger.cpp PUBLIC troupe_actors)
troupe_test(simulation SOURCES simulator_test.cpp LINKS troupe_ledger)

add_library(troupe_fault_sweep OBJECT fault_sweep.cpp)
target_link_libraries(troupe_fault_sweep PUBLIC troupe_ledger)

function(add_fault_sweep name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE troupe_fault_sweep)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

add_fault_sweep(fault_sweep)
add_test(NAME FaultSweep.FindsNoViolation COMMAND fault_sweep 0 300)

add_test(NAME FaultSweep.Catches.manifest_first COMMAND fault_sweep 0 300 --manifest-first)
set_tests_properties(FaultSweep.Catches.manifest_first PROPERTIES
  PASS_REGULAR_EXPRESSION "a manifest came before its files")

# Builds the sweep with one piece of `file` changed, and expects it to report `violation`. The
# changed copy is linked ahead of the library, and so takes the original's place.
function(plant_bug name file right wrong violation)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  # The original must be an object of its own, which the linker can leave out.
  cmake_path(GET file PARENT_PATH directory)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/${file} DIRECTORY ${PROJECT_SOURCE_DIR}/${directory}
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  file(READ ${PROJECT_SOURCE_DIR}/${file} source)
  string(FIND "${source}" "${right}" match_offset)
  if(match_offset EQUAL -1)
    message(FATAL_ERROR "The mutation test ${name} replaces `${right}`, which ${file} does not "
      "contain. Update its pattern in tests/simulation/CMakeLists.txt.")
  endif()
  string(REPLACE "${right}" "${wrong}" source "${source}")
  file(GENERATE OUTPUT ${name}.cpp CONTENT "${source}")
  add_fault_sweep(fault_sweep_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_compile_options(fault_sweep_${name} PRIVATE -O0)
  # As a unity file it would be linted, bug and all.
  set_target_properties(fault_sweep_${name} PROPERTIES UNITY_BUILD OFF)
  add_test(NAME FaultSweep.Catches.${name} COMMAND fault_sweep_${name} 0 300)
  set_tests_properties(FaultSweep.Catches.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${violation}")
endfunction()

plant_bug(no_duplicate_check runtime/roles/updater.cpp
  "accepted_.contains(push.lease)" "false" "a lease was applied twice")
plant_bug(no_generation_check runtime/roles/member.cpp
  "message.generation == generation_"
  "message.generation == generation_ || std::holds_alternative<Push>(message.body)"
  "rolled back|not a cut|did not read its step|the cut at lease")
plant_bug(no_sync runtime/checkpoint/shard_file.cpp
  "store.sync(file.name)" "(void)0" "a manifest came before its files")
plant_bug(no_copy_on_write runtime/tables/record_set.cpp
  "snapshot->preserve(slot)" "(void)snapshot, (void)slot" "rows were not a cut|step's rows")
