add_executable(record_steps record_steps.cpp)
target_link_libraries(record_steps PRIVATE troupe_actors troupe_training nlohmann_json::nlohmann_json)
target_compile_options(record_steps PRIVATE -O0)
set_target_properties(record_steps PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# troupe_crosscheck(name SCRIPT ARGUMENT...) adds a test, which skips if a module is missing.
function(troupe_crosscheck name script)
  add_test(NAME Crosscheck.${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(Crosscheck.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

troupe_crosscheck(FollowsPyTorch follow_pytorch.py $<TARGET_FILE:record_steps>)
foreach(case IN ITEMS tensorboard_reads_ours we_read_pytorch we_read_tensorflow)
  troupe_crosscheck(${case} tensorboard_events.py $<TARGET_FILE:troupe> ${case})
endforeach()
troupe_crosscheck(onnx_conformance onnx_cases.py $<TARGET_FILE:troupe> conformance)
foreach(case IN ITEMS
    older_exporter newer_exporter plain_exports what_learns keras_model our_exports
    recommender_exports bad_files)
  troupe_crosscheck(onnx_${case} onnx_models.py $<TARGET_FILE:troupe> ${case} $<TARGET_FILE:users_program>)
endforeach()
foreach(case IN ITEMS
    layers undetermined_initializers folded_initializers merged_initializers random_masks
    predictions nearest_resizes random_graphs)
  troupe_crosscheck(onnx_${case} onnx_edge_cases.py $<TARGET_FILE:troupe> ${case})
endforeach()
foreach(case IN ITEMS
    truncated_listings overlapping_splits regions credential_chain renewed_credentials
    foreign_endpoints checksums lost_responses refused_checkpoints)
  troupe_crosscheck(s3_${case} s3_cases.py $<TARGET_FILE:troupe> ${case})
endforeach()
